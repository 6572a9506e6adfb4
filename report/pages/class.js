// Sorts and filters the grid of the class report, and opens a student's work. Each row ends in a template that holds
// that work, which the browser does not lay out until it is shown.

const grid = /** @type {HTMLTableElement} */ (document.getElementById("grid"));
const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const shown = /** @type {HTMLSelectElement} */ (document.getElementById("shown"));
const count = /** @type {HTMLElement} */ (document.getElementById("count"));
const dialog = /** @type {HTMLDialogElement} */ (document.getElementById("student"));
const work = /** @type {HTMLElement} */ (document.getElementById("work"));
const body = grid.tBodies[0];
const headings = [...grid.rows[0].cells];
const rows = [...body.rows];
const collator = new Intl.Collator(undefined, { numeric: true });

/** @param {number} column */
function sortBy(column) {
  const direction = headings[column].getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const heading of headings) {
    heading.removeAttribute("aria-sort");
  }
  headings[column].setAttribute("aria-sort", direction === 1 ? "ascending" : "descending");
  const keyed = rows.map((row) => ({
    row,
    number: row.cells[column].dataset.value,
    text: row.cells[column].textContent ?? "",
  }));
  keyed.sort(
    (a, b) =>
      direction * (a.number === undefined ? collator.compare(a.text, b.text) : Number(a.number) - Number(b.number)),
  );
  body.replaceChildren(...keyed.map((each) => each.row));
}

function filter() {
  const words = search.value.toLowerCase().trim();
  const column = Number(shown.value);
  for (const row of rows) {
    const tags = (row.dataset.tags ?? "").split(" ");
    const isChosen = Number.isNaN(column)
      ? tags.includes(shown.value)
      : !row.cells[column].classList.contains("passed");
    row.hidden = !isChosen || !(row.dataset.words ?? "").toLowerCase().includes(words);
  }
  count.textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length} shown`;
}

/** @param {HTMLTableRowElement} row @param {number | undefined} test */
function open(row, test) {
  work.replaceChildren(row.querySelector("template")?.content.cloneNode(true) ?? "");
  const details = test === undefined ? null : work.querySelectorAll(".test")[test];
  details?.setAttribute("open", "");
  dialog.showModal();
  dialog.scrollTop = 0;
}

grid.addEventListener("click", (event) => {
  const cell = /** @type {Element} */ (event.target).closest("th, td");
  if (!(cell instanceof HTMLTableCellElement) || !(cell.parentElement instanceof HTMLTableRowElement)) {
    return;
  }
  const test = headings[cell.cellIndex].dataset.test;
  if (headings.includes(cell)) {
    sortBy(cell.cellIndex);
  } else {
    open(cell.parentElement, test === undefined ? undefined : Number(test));
  }
});
search.addEventListener("input", filter);
shown.addEventListener("change", filter);
filter();
