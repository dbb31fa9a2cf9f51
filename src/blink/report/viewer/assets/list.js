// The list of a cell's items, with its filters.

const finished = (entry) => entry.termination === "normal_stop";
const FILTERS = {
  all: ["All", () => true],
  wrong: ["Wrong", (entry) => finished(entry) && entry.correct === false],
  right: ["Right", (entry) => finished(entry) && entry.correct],
  blind: ["Confident and blind", (entry) => entry.confidentBlind],
  unfinished: ["Cut off or skipped", (entry) => !finished(entry)],
};
const SORTS = {
  sample: ["Sample order", "index", 1],
  "entropy-low": ["Lowest entropy", "h_full", 1],
  "entropy-high": ["Highest entropy", "h_full", -1],
  "engagement-low": ["Least engaged", "v_thinking_auc", 1],
  "engagement-high": ["Most engaged", "v_thinking_auc", -1],
  "reliance-low": ["Lowest reliance", "reliance_mean", 1],
  "reliance-high": ["Highest reliance", "reliance_mean", -1],
  longest: ["Longest", "length", -1],
};

function sparkline(values) {
  const [svg, line] = ["svg", "polyline"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  const top = largest(values) || 1;
  line.setAttribute(
    "points",
    values
      .map((value, part) => [1 + (54 * part) / (values.length - 1), 17 - (16 * value) / top])
      .join(" "),
  );
  svg.ariaHidden = true;
  svg.append(line);
  return svg;
}

function listRow(entry) {
  const { mark = "", name = "", tone = "" } = outcome(entry) ?? {};
  const signals = `entropy ${number(entry.h_full)} · engagement ${number(entry.v_thinking_auc)}`;
  const row = element(
    "li",
    "",
    Object.assign(element("b", tone, mark), { title: name, role: "img", ariaLabel: name }),
    element("b", "id", entry.id),
    sparkline(entry.spark),
    element("span", "asked", entry.question.slice(0, 120)),
    element("small", entry.confidentBlind ? "blind" : "", finished(entry) ? signals : name),
  );
  return Object.assign(row, { id: `item-${entry.index}`, role: "option", entry });
}

// Whether the filter and the search let an entry through.
function listed(entry) {
  const [, keep] = FILTERS[$("#filter").value];
  const query = $("#search").value.trim().toLowerCase();
  return keep(entry) && `${entry.id}\n${entry.question}`.toLowerCase().includes(query);
}

// Fill the list from the pickers, show its top, and return the entries that it holds.
function renderList(entries) {
  const [, key, sign] = SORTS[$("#sort").value];
  const shown = entries
    .filter(listed)
    .sort((a, b) => (a[key] === null) - (b[key] === null) || sign * (a[key] - b[key]));
  const rows = document.createDocumentFragment();
  for (const entry of shown) rows.append(listRow(entry));
  $("#items").replaceChildren();
  $("#items").scrollTop = 0;
  $("#items").append(rows);
  $("#count").textContent = `${shown.length} of ${entries.length} items`;
  return shown;
}

function markInList(entry) {
  const row = entry && $(`#item-${entry.index}`);
  $("#items [aria-selected]")?.removeAttribute("aria-selected");
  $("#items").setAttribute("aria-activedescendant", row?.id ?? "");
  $("#unlisted").hidden = Boolean(row || !entry);
  if (row) row.ariaSelected = true;
}

function scrollListTo(entry) {
  $(`#item-${entry.index}`)?.scrollIntoView({ block: "nearest" });
}
