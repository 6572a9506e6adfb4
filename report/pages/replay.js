// Steps through a recorded run. Each step holds only what has changed since the one before. Going forwards applies
// that and remembers what it replaced, so that going backwards can put it back.
//
// All text of the run reaches the page through textContent, and so stays text.

/**
 * @typedef {{name: string, start: number, end: number}} Region
 * @typedef {{routine: string, sp: number}} Call
 * @typedef {{regions?: Region[], calls?: Call[], returns?: number, output?: string, undefined?: string}} RareParts
 * @typedef {[place: number, registers: [number, string][], words: [number, string][], rare?: RareParts]} Step
 *   The state before an instruction runs. Values are hexadecimal. The place is -1 after the last instruction.
 * @typedef {{file: number, line: number, routine: string, instruction: string, address: number}} Place
 * @typedef {{title: string, isError: boolean, message: string, label: string, notes: string[], fix: string,
 *   where: string, step: number, cause: number | null}} Finding
 * @typedef {{title: string, before: number, after: number, files: {name: string, text: string}[], places: Place[],
 *   events: Finding[], steps: Step[]}} Run
 * @typedef {Call & {step: number, depth: number, caller: Frame | null, entry: string[]}} Frame
 *   `entry` holds the general registers as they were at the call.
 * @typedef {{frame: Frame | null, undefined: string, outputLength: number}} Moment
 */

const FRAME_POINTER = 29;
const LINK = 30;
const SP = 31;
const FIRST_VECTOR = 32;
const FLAGS = 64;
const WORD = 8;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} tag @param {string} className @param {...(string | Node)} children */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** @type {Run} */
const run = JSON.parse(byId("run").textContent ?? "");
const steps = run.steps;
const slider = /** @type {HTMLInputElement} */ (byId("slider"));

// The state at the current step.
let now = -1;
/** @type {Map<number, string>} */
const registers = new Map();
/** @type {Map<number, string>} */
const memory = new Map();
/** @type {Set<string>} Of the registers and words, those that differ from where the user last was. */
let changed = new Set();

// What one pass over the whole run finds.
/** @type {(string | undefined)[][]} For each step, the values that its changes replace. */
const replacedValues = [];
/** @type {Moment[]} */
const moments = [];
/** @type {(Region & {step: number})[]} */
const regions = [];
/** @type {Set<number>} The vector registers that the user's own instructions write. */
const usedVectors = new Set();
let output = "";

/** @param {number} index @returns {[Map<number, string>, number, string][]} */
function changesOf(index) {
  const [, inRegisters, inMemory] = steps[index];
  return [
    ...inRegisters.map(
      ([key, value]) => /** @type {[Map<number, string>, number, string]} */ ([registers, key, value]),
    ),
    ...inMemory.map(([key, value]) => /** @type {[Map<number, string>, number, string]} */ ([memory, key, value])),
  ];
}

/** @param {number} target */
function seek(target) {
  /** @type {Map<string, [Map<number, string>, number, string | undefined]>} */
  const earlier = new Map();
  /** @param {Map<number, string>} store @param {number} key @param {string | undefined} value */
  const put = (store, key, value) => {
    const name = `${store === memory ? "m" : "r"}${key}`;
    if (!earlier.has(name)) {
      earlier.set(name, [store, key, store.get(key)]);
    }
    if (value === undefined) {
      store.delete(key);
    } else {
      store.set(key, value);
    }
  };
  while (now < target) {
    const changes = changesOf(++now);
    replacedValues[now] ??= changes.map(([store, key]) => store.get(key));
    for (const [store, key, value] of changes) {
      put(store, key, value);
    }
  }
  for (; now > target; now--) {
    changesOf(now).forEach(([store, key], index) => {
      put(store, key, replacedValues[now][index]);
    });
  }
  changed = new Set(
    [...earlier].filter(([, [store, key, old]]) => old !== undefined && store.get(key) !== old).map(([name]) => name),
  );
}

function survey() {
  /** @type {string[]} */
  const general = [];
  /** @type {Moment} */
  let moment = { frame: null, undefined: "0", outputLength: 0 };
  steps.forEach(([, inRegisters, , rare], step) => {
    for (const [number, value] of inRegisters) {
      if (number < FIRST_VECTOR) {
        general[number] = value;
      }
    }
    if (rare !== undefined) {
      let frame = moment.frame;
      for (let count = rare.returns ?? 0; count > 0; count--) {
        frame = frame?.caller ?? null;
      }
      for (const call of rare.calls ?? []) {
        const isSeen = step > 0 || run.before === 0;
        frame = { ...call, step, depth: (frame?.depth ?? 0) + 1, caller: frame, entry: isSeen ? [...general] : [] };
      }
      regions.push(...(rare.regions ?? []).map((region) => ({ ...region, step })));
      output += rare.output ?? "";
      moment = { frame, undefined: rare.undefined ?? moment.undefined, outputLength: output.length };
    }
    moments.push(moment);
  });
  for (const place of run.places) {
    for (const [, number] of place.instruction.matchAll(/[ {][bhsdqv](\d+)\b/g)) {
      usedVectors.add(FIRST_VECTOR + Number(number));
    }
  }
}

/** @param {number} number */
function registerName(number) {
  if (number >= FIRST_VECTOR) {
    return `v${number - FIRST_VECTOR}`;
  }
  return number === SP ? "sp" : `x${number}`;
}

function regionsNow() {
  return new Map(regions.filter((region) => region.step <= now).map((region) => [region.start, region]));
}

/** What a value may mean: a place in the data or on the stack, or a number. @param {string} hex @param {Map<number, Region>} known */
function meaningOf(hex, known) {
  const value = BigInt(`0x${hex}`);
  const address = Number(value);
  for (const region of known.values()) {
    if (region.start <= address && address < region.end) {
      return `→ ${region.name}${address > region.start ? ` + ${address - region.start}` : ""}`;
    }
  }
  const aboveSp = address - Number.parseInt(registers.get(SP) ?? "0", 16);
  if (aboveSp >= 0 && aboveSp < 0x10000) {
    return `→ sp + ${aboveSp}`;
  }
  const signed = BigInt.asIntN(64, value);
  if (signed >= 0x80000000n && signed <= 0xffffffffn) {
    return `${BigInt.asIntN(32, value)} as w`;
  }
  return signed > -0x100000000n && signed < 0x100000000n ? `${signed}` : "";
}

/** @param {string} hex */
function vectorMeaning(hex) {
  const view = new DataView(new ArrayBuffer(WORD));
  view.setBigUint64(0, BigInt(`0x${hex.slice(-16)}`));
  if (hex.length > 16) {
    return "";
  }
  return hex.length <= 8 ? `s = ${Number(view.getFloat32(4).toPrecision(7))}` : `d = ${view.getFloat64(0)}`;
}

/** @param {Map<number, Region>} known */
function drawRegisters(known) {
  const undefinedBits = BigInt(`0x${moments[now].undefined}`);
  /** @param {number} bit */
  const isUndefined = (bit) => ((undefinedBits >> BigInt(bit)) & 1n) === 1n;
  const numbers = [...Array(FIRST_VECTOR).keys(), ...[...usedVectors].sort((a, b) => a - b)];
  byId("registers").replaceChildren(
    ...numbers.map((number) => {
      const hex = registers.get(number) ?? "0";
      // In the set of undefined registers sp stands for the flags.
      const lacksValue = number !== SP && isUndefined(number);
      const meaning = number >= FIRST_VECTOR ? vectorMeaning(hex) : number === SP ? "" : meaningOf(hex, known);
      const row = make(
        "tr",
        changed.has(`r${number}`) ? "changed" : "",
        make("td", "", registerName(number)),
        make("td", lacksValue ? "undefined" : "", `0x${hex}`),
        make("td", "dim", lacksValue ? "undefined" : meaning),
      );
      row.id = registerName(number);
      return row;
    }),
  );
  const flags = Number.parseInt(registers.get(FLAGS) ?? "0", 16);
  byId("flags").className = `${isUndefined(SP) ? "undefined" : ""} ${changed.has(`r${FLAGS}`) ? "changed" : ""}`;
  byId("flags").replaceChildren(
    ...[..."NZCV"].map((letter, index) => make("span", "", `${letter}=${(flags >>> (31 - index)) & 1}`)),
  );
}

/** @param {number} address @param {string} label @param {string} meaning @param {string} hex */
function wordRow(address, label, hex, meaning) {
  return make(
    "tr",
    changed.has(`m${address}`) ? "changed" : "",
    make("td", "dim", label),
    make("td", "", hex),
    make("td", "dim", meaning),
  );
}

/** A slot that holds what a callee-saved register had at the call is taken for its save. @param {Frame} frame @param {string} hex */
function savedIn(frame, hex) {
  const matches = frame.entry.flatMap((value, number) =>
    number >= 19 && number <= LINK && value === hex ? [number] : [],
  );
  if (hex === "0" || matches.length === 0) {
    return "";
  }
  return matches.includes(LINK)
    ? "saved x30"
    : `saved x${matches.includes(FRAME_POINTER) ? FRAME_POINTER : matches[0]}`;
}

/** @param {Map<number, Region>} known */
function drawStack(known) {
  const mostFrames = 30;
  const mostWords = 64;
  const sp = Number.parseInt(registers.get(SP) ?? "0", 16);
  const boxes = [];
  let low = sp;
  let frame = moments[now].frame;
  for (; frame !== null && boxes.length < mostFrames; frame = frame.caller) {
    const rows = [];
    for (let address = low - (low % WORD); address < frame.sp && rows.length < mostWords; address += WORD) {
      const hex = memory.get(address);
      rows.push(
        wordRow(
          address,
          `sp+${address - sp}`,
          hex === undefined ? "?" : `0x${hex}`,
          hex === undefined ? "" : savedIn(frame, hex) || meaningOf(hex, known),
        ),
      );
    }
    const title = make("button", "", `${frame.routine} (${Math.max(frame.sp - low, 0)} bytes)`);
    const called = frame.step;
    title.title = "Go to the call";
    title.addEventListener("click", () => show(called - 1));
    boxes.push(make("div", "frame", title, make("table", "", ...rows)));
    low = Math.max(low, frame.sp);
  }
  byId("stack").replaceChildren(...boxes, frame === null ? "" : `and ${frame.depth} more calls`);
}

/** @param {Region} region */
function bytesOf(region) {
  const bytes = [];
  for (let address = region.start; address < region.end; address++) {
    const word = BigInt(`0x${memory.get(address - (address % WORD)) ?? "0"}`);
    bytes.push(Number((word >> BigInt(8 * (address % WORD))) & 0xffn));
  }
  return bytes;
}

/** @param {Region} region @param {Map<number, Region>} known */
function regionBox(region, known) {
  const bytes = bytesOf(region);
  const length = bytes.indexOf(0);
  const isText =
    length > 1 && bytes.slice(0, length).every((byte) => (byte >= 32 && byte < 127) || byte === 10 || byte === 9);
  const rows = [];
  for (let offset = 0; offset < bytes.length && !isText; offset += WORD) {
    const digits = bytes.slice(offset, offset + WORD).map((byte) => byte.toString(16).padStart(2, "0"));
    const hex = BigInt(`0x${digits.reverse().join("")}`).toString(16);
    const address = region.start + offset;
    rows.push(wordRow(address - (address % WORD), `+${offset}`, `0x${hex}`, meaningOf(hex, known)));
  }
  const contents = isText ? JSON.stringify(String.fromCharCode(...bytes.slice(0, length))) : make("table", "", ...rows);
  return make(
    "div",
    "frame",
    make("div", "", make("b", "", region.name), make("span", "dim", ` at 0x${region.start.toString(16)}`)),
    contents,
  );
}

/** @type {{key: string, lines: Map<number, HTMLElement>}} A file by its lines, or a routine with no source by its addresses. */
let listing = { key: "", lines: new Map() };

/** @param {Place} place */
const listingKey = (place) => (place.file >= 0 ? `file ${place.file}` : `routine ${place.routine}`);
/** @param {Place} place */
const lineKey = (place) => (place.file >= 0 ? place.line : place.address);
/** @param {number} step @returns {Place | undefined} */
const placeAt = (step) => run.places[steps[step]?.[0]];

/** Runs to the line's next turn, or else back to its last. @param {string} key @param {number} line */
function runTo(key, line) {
  /** @param {number} step */
  const isThere = (step) => {
    const place = placeAt(step);
    return place !== undefined && lineKey(place) === line && listingKey(place) === key;
  };
  const target = findStep(1, isThere) ?? findStep(-1, isThere);
  if (target !== undefined) {
    show(target);
  }
}

/** @param {Place} place */
function drawListing(place) {
  const key = listingKey(place);
  /** @type {[number, string, string][]} */
  const lines =
    place.file >= 0
      ? run.files[place.file].text.split("\n").map((text, index) => [index + 1, `${index + 1}`, text])
      : run.places
          .filter((each) => listingKey(each) === key)
          .sort((a, b) => a.address - b.address)
          .map((each) => [each.address, (each.address % 0x10000).toString(16), each.instruction]);
  listing = { key, lines: new Map() };
  for (const [line, label, text] of lines) {
    const element = make("div", "", make("span", "number", label), text);
    element.addEventListener("click", () => runTo(key, line));
    listing.lines.set(line, element);
  }
  for (const event of run.events) {
    const blamed = placeAt(event.cause ?? -1);
    if (blamed !== undefined && listingKey(blamed) === key) {
      listing.lines.get(lineKey(blamed))?.classList.add("blamed");
    }
  }
  byId("file").textContent = place.file >= 0 ? run.files[place.file].name : place.routine;
  const fragment = document.createDocumentFragment();
  for (const element of listing.lines.values()) {
    fragment.append(element);
  }
  byId("source").replaceChildren(fragment);
}

function drawSource() {
  const place = placeAt(now);
  const nearest = place ?? placeAt(now - 1);
  if (nearest !== undefined && listingKey(nearest) !== listing.key) {
    drawListing(nearest);
  }
  byId("source").querySelector(".current")?.classList.remove("current");
  const line = place === undefined ? undefined : listing.lines.get(lineKey(place));
  line?.classList.add("current");
  line?.scrollIntoView({ block: "nearest" });
  byId("next").textContent = place === undefined ? "the run has ended" : `next: ${place.instruction}`;
}

/** @param {number} step */
function show(step) {
  seek(Math.min(Math.max(step, 0), steps.length - 1));
  const known = regionsNow();
  slider.value = `${now}`;
  byId("position").textContent =
    `step ${(run.before + now + 1).toLocaleString("en")} of ${(run.before + steps.length + run.after).toLocaleString("en")}`;
  drawSource();
  drawRegisters(known);
  drawStack(known);
  byId("data").replaceChildren(...[...known.values()].slice(-60).map((region) => regionBox(region, known)));
  byId("output").textContent = output.slice(Math.max(moments[now].outputLength - 20000, 0), moments[now].outputLength);
  byId("output").scrollTop = byId("output").scrollHeight;
  run.events.forEach((event, index) => {
    byId("events").children[index].classList.toggle("here", (event.cause ?? event.step) === now);
  });
}

/** @param {number} direction @param {(step: number) => boolean} isWanted */
function findStep(direction, isWanted) {
  for (let step = now + direction; step >= 0 && step < steps.length; step += direction) {
    if (isWanted(step)) {
      return step;
    }
  }
  return undefined;
}

/** @param {number} step */
const depthAt = (step) => moments[step].frame?.depth ?? 0;

/** Goes to the nearest step that has at most so many calls open. @param {number} direction @param {number} depth */
function goToDepth(direction, depth) {
  show(findStep(direction, (step) => depthAt(step) <= depth) ?? direction * steps.length);
}

function nextFinding() {
  const targets = run.events.map((event) => event.cause ?? event.step).sort((a, b) => a - b);
  show(targets.find((step) => step > now) ?? targets[0] ?? now);
}

/** @type {[button: string, key: string, action: () => void][]} */
const commands = [
  ["first", "Home", () => show(0)],
  ["back", "ArrowLeft", () => show(now - 1)],
  ["forward", "ArrowRight", () => show(now + 1)],
  ["over", "ArrowDown", () => goToDepth(1, depthAt(now))],
  ["", "ArrowUp", () => goToDepth(-1, depthAt(now))],
  ["out", "o", () => goToDepth(1, depthAt(now) - 1)],
  ["", "PageUp", () => show(now - 100)],
  ["", "PageDown", () => show(now + 100)],
  ["last", "End", () => show(steps.length)],
  ["", "f", nextFinding],
];

/** @param {Finding} event */
function findingButton(event) {
  const details = [event.label, ...event.notes].filter((part) => part !== "").join("; ");
  const button = make(
    "button",
    "",
    make("b", event.isError ? "bad" : "", event.title),
    ` at ${event.where}: ${event.message}`,
    make("div", "dim", details + (event.cause === null ? " (that instruction is not among the steps here)" : "")),
  );
  if (event.fix !== "") {
    button.append(make("div", "", make("b", "good", "fix "), event.fix));
  }
  button.addEventListener("click", () => show(event.cause ?? event.step));
  return button;
}

function notice() {
  if (steps.length === 0) {
    return "None of your own code has run.";
  }
  const goal = run.events.some((event) => event.isError) ? "that lead to the finding" : "at its end";
  return run.before + run.after === 0
    ? ""
    : `The run is too long to keep whole. These are the ${steps.length.toLocaleString("en")} steps ${goal}.`;
}

byId("title").textContent = run.title;
byId("notice").textContent = notice();
byId("events").replaceChildren(...run.events.map(findingButton));
if (steps.length > 0) {
  survey();
  slider.max = `${steps.length - 1}`;
  slider.addEventListener("input", () => show(Number(slider.value)));
  for (const [button, , action] of commands) {
    document.getElementById(button)?.addEventListener("click", action);
  }
  document.addEventListener("keydown", (event) => {
    const command = commands.find(([, key]) => key.toLowerCase() === event.key.toLowerCase());
    if (command !== undefined && !event.ctrlKey && !event.altKey && !event.metaKey) {
      event.preventDefault();
      command[2]();
    }
  });
  show(0);
}
