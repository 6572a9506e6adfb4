// Objects, strings, regular expressions, sorting and arithmetic, so that each of V8's tiers gets work.
const fib = (n) => (n < 2 ? n : fib(n - 1) + fib(n - 2));
let seed = 1;
const next = () => (seed = (seed * 48271) % 2147483647);
const rows = Array.from({ length: 60000 }, (_, id) => ({ id, name: `row ${next().toString(36)}`, weight: next() / 1e6 }));
rows.sort((a, b) => a.weight - b.weight);
const counts = new Map();
for (const { name } of JSON.parse(JSON.stringify(rows))) {
    const key = name.replace(/[aeiou\d]+/g, "").slice(0, 5);
    counts.set(key, (counts.get(key) ?? 0) + 1);
}
console.log(fib(33), counts.size, rows.reduce((sum, row) => sum + Math.sqrt(row.weight), 0));
