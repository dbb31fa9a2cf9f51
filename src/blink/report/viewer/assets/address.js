// The address names all that is on show, so that links, Back and reloading restore it:
// #model=…&dataset=…&id=…&token=…, those names ending in 2 for a second item, and the list's
// filter, sort and search.

const LIST_DEFAULTS = { filter: "all", sort: "sample", search: "" };

const findCell = (model, dataset) =>
  study.cells.findIndex((cell) => cell.model === model && cell.dataset === dataset);

function addressOf(panes) {
  const items = panes.flatMap(({ item: { model, dataset, id }, token }, place) =>
    Object.entries({ model, dataset, id, token: token + 1 }).map(([name, value]) => [
      name + (place ? "2" : ""),
      value,
    ]),
  );
  const list = Object.keys(LIST_DEFAULTS)
    .map((name) => [name, $(`#${name}`).value])
    .filter(([name, value]) => value !== LIST_DEFAULTS[name]);
  return `#${new URLSearchParams([...items, ...list])}`;
}

// The items that an address asks for. What the second leaves out, it shares with the first.
function itemsIn(fields) {
  const read = (suffix, otherwise) => ({
    model: fields.get(`model${suffix}`) ?? otherwise.model,
    dataset: fields.get(`dataset${suffix}`) ?? otherwise.dataset,
    id: fields.get(`id${suffix}`) ?? otherwise.id,
    token: parseInt(fields.get(`token${suffix}`)) - 1,
  });
  const first = read("", study.cells[0]);
  const paired = ["model2", "dataset2", "id2"].some((name) => fields.has(name));
  return paired ? [first, read("2", first)] : [first];
}

// Null if the study lacks it. The id of an item with several responses finds the first.
async function findItem({ model, dataset, id, token }) {
  const cell = findCell(model, dataset);
  const entries = cell < 0 ? [] : await loadList(cell);
  const entry =
    id === undefined
      ? (entries.find((entry) => finished(entry) && listed(entry)) ??
        entries.find(listed) ??
        entries[0])
      : (entries.find((entry) => entry.id === id) ?? entries.find((entry) => entry.item === id));
  return entry ? { cell, entry, token: token >= 0 ? token : undefined } : null;
}

function restoreList(fields) {
  for (const [name, otherwise] of Object.entries(LIST_DEFAULTS)) {
    const control = $(`#${name}`);
    control.value = fields.get(name) ?? otherwise;
    control.value ||= otherwise; // a dropdown goes blank on a value that it lacks
  }
}
