// The items on show as one PNG, a row each, as in the paper's Figure 1.

const FIGURE = { width: 1100, margin: 20, scale: 3, tallest: 16000 };
const LINE_HEIGHT = 20;
const PANELS_HEIGHT = 500;
const SCENE = { width: 400, height: 290 };
const AROUND = 15; // tokens on each side of the chosen one
const RIGHT_TO_LEFT = /^\P{L}*[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}]/u;

// Keeps a text's direction from reordering its neighbours.
const isolated = (text) => `\u2068${text}\u2069`;
const inOneLine = (text) => text.replace(/\s+/g, " ");

// Break between words, and inside only those that are wider than a line.
function wrap(context, text, width) {
  const fits = (line) => context.measureText(line).width <= width;
  const lines = [""];
  for (const word of text.split(/(?<= )/)) {
    for (const part of fits(word) ? [word] : word) {
      if (fits(lines.at(-1) + part.trimEnd())) lines[lines.length - 1] += part;
      else lines.push(part);
    }
  }
  return lines;
}

// Each paragraph is [text, font, colour]. Nothing is cut: the figure grows instead.
function textLines(context, paragraphs) {
  return paragraphs.flatMap(([text, font, colour]) => {
    context.font = `${font} system-ui, sans-serif`;
    const direction = RIGHT_TO_LEFT.test(text) ? "rtl" : "ltr";
    const lines = text ? wrap(context, inOneLine(text), FIGURE.width - 2 * FIGURE.margin) : [];
    return lines.map((line) => ({ line, font, colour, direction }));
  });
}

function drawLines(context, lines) {
  for (const { line, font, colour, direction } of lines) {
    const [x, align] =
      direction === "rtl" ? [FIGURE.width - FIGURE.margin, "right"] : [FIGURE.margin, "left"];
    context.direction = direction;
    write(context, line, x, LINE_HEIGHT / 2, { font, colour, align });
    context.translate(0, LINE_HEIGHT);
  }
  context.direction = "ltr";
}

function textAbove(item) {
  const title = [item.id, item.model, item.dataset, ...badgesOf(item).map(({ name }) => name)];
  const choices = item.choices.map(
    (choice, index) => `(${String.fromCharCode(65 + index)}) ${isolated(choice)}`,
  );
  const facts = factsOf(item).map(([name, value]) => `${name}: ${isolated(value)}`);
  return [
    [title.filter(Boolean).map(isolated).join(" · "), "600 15px", COLOURS.ink],
    [item.question, "14px", COLOURS.ink],
    [choices.join(" · "), "13px", COLOURS.ink],
    [facts.join(" · "), "13px", COLOURS.soft],
  ];
}

function textBelow({ item, trace, token }) {
  if (!trace) return [];
  const words = (from, to) => trace.pieces.slice(Math.max(0, from), to).join("");
  const before = (token > AROUND ? "…" : "") + words(token - AROUND, token);
  const after =
    words(token + 1, token + 1 + AROUND) + (token + AROUND + 1 < trace.length ? "…" : "");
  const [, space, piece] = trace.pieces[token].match(/^(\s*)(.*)$/s);
  return [
    [describeMoment(trace, token), "600 13px", COLOURS.ink],
    [`${before}${space}⟦${piece}⟧${after}`, "14px", COLOURS.ink],
    [notesOf(item), "12px", COLOURS.soft],
  ];
}

function drawColourKey(context, item, x, y, { heat, rescale }) {
  if (heat && item.heatMaps) {
    x += write(context, "less", x, y) + 5;
    const gradient = context.createLinearGradient(x, 0, x + 70, 0);
    HEAT_COLOURS.forEach((colour, stop) =>
      gradient.addColorStop(stop / (HEAT_COLOURS.length - 1), colour),
    );
    context.fillStyle = gradient;
    context.fillRect(x, y - 4, 70, 8);
    const scale = rescale ? "each map rescaled" : "on one scale";
    x += 75 + write(context, `more attention, ${scale}`, x + 75, y) + 14;
  }
  if (!item.boxes.length) return;
  Object.assign(context, { strokeStyle: COLOURS.evidence, lineWidth: 1.5 });
  context.strokeRect(x, y - 4, 12, 8);
  write(context, "evidence", x + 17, y);
}

function drawPanels(context, { item, trace, token }, view) {
  const { margin } = FIGURE;
  const width = FIGURE.width - 2 * margin;
  drawScene(context, { x: margin, y: 12, ...SCENE }, item, trace && mapOf(trace, token), view);
  drawColourKey(context, item, margin, SCENE.height + 30, view);
  if (!trace) return;
  const frame = { x: margin + SCENE.width, y: 4, width: width - SCENE.width, height: 340 };
  const chart = new Chart(trace, frame, view);
  chart.drawCurves(context);
  chart.drawCursor(context, token);
  trace.marks.forEach((at, mark) => {
    if (at < 0) return;
    const side = width / MARKS.length;
    const x = margin + mark * side;
    drawScene(context, { x, y: 352, width: side, height: 90 }, item, mapOf(trace, at), view);
    const labels = [
      `${MARKS[mark]}, V ${number(trace.v[at])}`,
      `“${isolated([...inOneLine(trace.pieces[at]).trim()].slice(0, 18).join(""))}”`,
      averagedOver(trace, at),
    ];
    labels.forEach((label, line) =>
      write(context, label, x + side / 2, 452 + 15 * line, {
        align: "center",
        colour: COLOURS.ink,
      }),
    );
  });
}

function saveFigure(panes) {
  const { width, margin } = FIGURE;
  const canvas = element("canvas");
  const context = canvas.getContext("2d");
  const rows = panes.map((pane) => ({
    pane,
    above: textLines(context, textAbove(pane.item)),
    below: textLines(context, textBelow(pane)),
  }));
  const lines = rows.flatMap(({ above, below }) => [...above, ...below]).length;
  const height = rows.length * (PANELS_HEIGHT + 2 * margin) + lines * LINE_HEIGHT;
  const scale = Math.min(FIGURE.scale, FIGURE.tallest / height);
  Object.assign(canvas, { width: width * scale, height: height * scale });
  context.scale(scale, scale);
  context.fillStyle = "white";
  context.fillRect(0, 0, width, height);
  const view = viewOf(panes.map((pane) => pane.item));
  rows.forEach(({ pane, above, below }, index) => {
    context.fillStyle = COLOURS.line;
    if (index) context.fillRect(margin, 0, width - 2 * margin, 1.5);
    context.translate(0, margin);
    drawLines(context, above);
    drawPanels(context, pane, view);
    context.translate(0, PANELS_HEIGHT);
    drawLines(context, below);
    context.translate(0, margin);
  });
  const name = ["blink", ...panes.map((pane) => pane.item.id)].filter(Boolean).join("_");
  const download = `${name.replace(/[^\w-]+/g, "-").slice(0, 100)}.png`;
  Object.assign(element("a"), { download, href: canvas.toDataURL() }).click();
}
