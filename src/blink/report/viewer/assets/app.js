// The page's state, its controls and its keys.

// `pinned` is the pane kept for comparison, `current` the one that the list fills, and `active`
// the one that the keys move.
const page = {
  cell: 0,
  entries: [],
  shown: [],
  entry: null,
  pinned: null,
  current: null,
  active: null,
};
const panes = () => [page.pinned, page.current].filter(Boolean);

function notify(message) {
  Object.assign($("#notice"), { textContent: message ?? "", hidden: !message });
}

// Run one change at a time, so that a slow load cannot land on top of a later one.
let changes = Promise.resolve();
function change(action) {
  changes = changes.then(action).catch((error) => notify(error.message));
}

let addressTimer = 0;
function writeAddress(newStep = false) {
  clearTimeout(addressTimer);
  if (study.folder && panes().length)
    history[newStep ? "pushState" : "replaceState"](null, "", addressOf(panes()));
}

// Browsers limit how often the address may change, and a held key chooses many tokens a second.
function writeAddressSoon() {
  clearTimeout(addressTimer);
  addressTimer = setTimeout(writeAddress, 100);
}

// A change by the reader. If it opens another item, Back returns to this one.
function navigate(action, newStep = true) {
  const onShow = () => JSON.stringify(panes().map(({ item }) => [item.cell, item.index]));
  change(async () => {
    for (const pane of panes()) pane.pause();
    writeAddress();
    const before = onShow();
    await action();
    writeAddress(newStep && onShow() !== before);
  });
}

function redraw() {
  const view = viewOf(panes().map((pane) => pane.item));
  for (const pane of panes()) pane.draw(view);
}

function activate(active) {
  page.active = active;
  for (const pane of panes()) pane.root.classList.toggle("active", pane === active);
}

function layOut() {
  $("#compare").ariaPressed = Boolean(page.pinned);
  $("#panes").classList.toggle("paired", panes().length > 1);
  $("#panes").replaceChildren(...panes().map((pane) => pane.root));
  notify(
    page.pinned && !page.current
      ? "Pick another item, from any cell, to stand beside this one."
      : null,
  );
  activate(panes().at(-1));
  redraw();
}

async function makePane({ cell, entry, token }) {
  const pane = new Pane(await loadItem(cell, entry), token, writeAddressSoon);
  for (const type of ["pointerdown", "focusin"])
    pane.root.addEventListener(type, () => activate(pane));
  return pane;
}

async function showItem(entry, token) {
  Object.assign(page, { current: await makePane({ cell: page.cell, entry, token }), entry });
  markInList(entry);
  scrollListTo(entry);
  layOut();
}

async function openCell(cell) {
  Object.assign(page, { cell, entries: await loadList(cell), entry: null });
  $("#model").value = study.cells[cell].model;
  $("#dataset").value = study.cells[cell].dataset;
  page.shown = renderList(page.entries);
}

// Another model keeps the item, whatever the filter says of it, to show how that model sees it.
async function pickCell() {
  const dataset = $("#dataset").value;
  const id = dataset === study.cells[page.cell].dataset ? page.entry?.id : undefined;
  await openCell(findCell($("#model").value, dataset));
  const entry = page.entries.find((entry) => entry.id === id) ?? page.shown[0] ?? page.entries[0];
  if (entry) await showItem(entry);
}

function resort() {
  page.shown = renderList(page.entries);
  markInList(page.entry);
}

async function refilter() {
  resort();
  if (page.shown.length && !page.shown.includes(page.entry)) await showItem(page.shown[0]);
}

async function stepItem(direction) {
  const entry = page.shown[page.shown.indexOf(page.entry) + direction];
  if (entry) await showItem(entry);
}

function toggleCompare() {
  Object.assign(
    page,
    page.pinned
      ? { pinned: null, current: page.current ?? page.pinned }
      : { pinned: page.current, current: null },
  );
  layOut();
}

async function readAddress() {
  for (const pane of panes()) pane.pause();
  const fields = new URLSearchParams(location.hash.slice(1));
  restoreList(fields);
  const asked = itemsIn(fields);
  const found = await Promise.all(asked.map(findItem));
  const [last, first] = found.filter(Boolean).reverse();
  Object.assign(page, { current: null, pinned: first ? await makePane(first) : null });
  await openCell(last?.cell ?? 0);
  if (last) await showItem(last.entry, last.token);
  else layOut();
  const missing = asked[found.indexOf(null)];
  if (!missing) return writeAddress();
  notify(`This study has no item ${missing.id ?? ""} for ${missing.model} on ${missing.dataset}.`);
}

function keyAction({ key, shiftKey, target }) {
  const pane = page.active?.trace ? page.active : null;
  const inList = target.id === "items";
  const step = (direction) => study.folder && (() => navigate(() => stepItem(direction)));
  if (target.id === "search")
    return ["Enter", "ArrowDown"].includes(key) && (() => $("#items").focus());
  if (/^[1-8]$/.test(key)) {
    const token = pane?.trace.marks[key - 1];
    return () => token >= 0 && pane.choose(token);
  }
  return {
    arrowleft: () => pane?.step(-1, shiftKey),
    arrowright: () => pane?.step(1, shiftKey),
    arrowdown: inList && step(1),
    arrowup: inList && step(-1),
    j: step(1),
    k: step(-1),
    p: () => pane?.togglePlay(),
    c: study.folder && (() => navigate(toggleCompare)),
    h: () => $("#heat").click(),
    r: () => $("#rescale").click(),
    s: () => $("#save").click(),
    "?": () => $("#help").togglePopover(),
    "/": () => $("#search").focus(),
  }[key.toLowerCase()];
}

// These keys also win over a dropdown that has the focus, which would pick another entry on them.
document.onkeydown = (event) => {
  const action = !(event.ctrlKey || event.metaKey || event.altKey) && keyAction(event);
  if (!action) return;
  event.preventDefault();
  action();
};

// A pointer's choice hands ↑ and ↓ back to the list. Without one, they are how a choice is made.
function fillDropdown(name, entries, action) {
  const dropdown = $(`#${name}`);
  let byPointer = false;
  dropdown.append(...entries.map(([value, label]) => new Option(label, value)));
  dropdown.onpointerdown = () => (byPointer = true);
  dropdown.onblur = () => (byPointer = false);
  dropdown.onchange = () => {
    if (byPointer) $("#items").focus();
    navigate(action);
  };
}

const namesOf = (part) => [...new Set(study.cells.map((cell) => cell[part]))].map((n) => [n, n]);
const labelsOf = (options) => Object.entries(options).map(([value, [label]]) => [value, label]);
fillDropdown("model", namesOf("model"), pickCell);
fillDropdown("dataset", namesOf("dataset"), pickCell);
fillDropdown("filter", labelsOf(FILTERS), refilter);
fillDropdown("sort", labelsOf(SORTS), resort);
// Back skips the items that each further letter brought up.
$("#search").oninput = ({ target }) => navigate(refilter, target.value.length === 1);
$("#items").onclick = (event) => {
  const entry = event.target.closest("li")?.entry;
  navigate(() => page.entries.includes(entry) && showItem(entry));
};
$("#compare").onclick = () => navigate(toggleCompare);
$("#save").onclick = () => navigate(() => panes().length && saveFigure(panes()));
$("#heat").onchange = $("#rescale").onchange = window.onresize = redraw;
window.onhashchange = () => {
  clearTimeout(addressTimer);
  change(readAddress);
};
change(readAddress);
