// Loading and unpacking what payload.py wrote. Text from data only ever reaches the page as text.

const $ = (selector, root = document) => root.querySelector(selector);
const study = JSON.parse($("#study").textContent);
const POSITIONS = ["Start", "Early", "Mid", "Late", "Think end", "Ans. start", "Ans. end"];
const MARKS = [...POSITIONS, "Answer"];
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const largest = (values) => values.reduce((top, value) => (value > top ? value : top), 0);

function number(value) {
  if (!Number.isFinite(value)) return "–";
  if (value !== 0 && Math.abs(value) < 0.001) return (+value.toPrecision(2)).toExponential();
  return String(+value.toPrecision(3));
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const arrived = new Map();
window.blinkData = (key, content) => arrived.set(key, content);

function load(key) {
  if (study.inline) return Promise.resolve(study.inline[key]);
  return new Promise((resolve, reject) => {
    const script = element("script");
    script.src = `${encodeURIComponent(study.folder)}/${key}.js`;
    script.onload = script.onerror = () => {
      script.remove();
      if (arrived.has(key)) resolve(arrived.get(key));
      else
        reject(
          new Error(`Cannot read ${key}.js. Keep the folder ${study.folder} beside this page.`),
        );
      arrived.delete(key);
    };
    document.head.append(script);
  });
}

function bytes(base64) {
  const text = atob(base64);
  const decoded = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) decoded[index] = text.charCodeAt(index);
  return decoded;
}

function unpack({ top, levels }) {
  return new Float32Array(new Uint16Array(bytes(levels).buffer)).map((level) => {
    const root = level / 32767 - 1;
    return level === 65535 ? NaN : top * root * Math.abs(root);
  });
}

function unpackTrace(packed) {
  const v = unpack(packed.v);
  return {
    ...packed,
    v,
    length: v.length,
    marks: [...packed.positions, packed.answerToken],
    exact: packed.binEdges.length > v.length,
    dilution: packed.dilution
      ? unpack(packed.dilution)
      : v.map((_, token) => packed.visualTokens / (packed.promptLength + token)),
    share: unpack(packed.share),
    entropy: unpack(packed.entropy),
    reliance: packed.reliance && unpack(packed.reliance),
    evidence: packed.evidence && unpack(packed.evidence),
  };
}

async function loadPicture(name) {
  const url = await load(`pictures/${name}`);
  if (!url) return null;
  const picture = new Image();
  await new Promise((resolve, reject) =>
    Object.assign(picture, { onload: resolve, onerror: reject, src: url }),
  );
  return picture;
}

async function loadItem(cell, entry) {
  const item = await load(`${cell}/${entry.index}`);
  const pictures = await Promise.all(item.pictures.map(loadPicture));
  const trace = item.trace?.pieces.length ? unpackTrace(item.trace) : null;
  const heatMaps = trace?.heat && new HeatMaps(trace.heat);
  return { ...study.cells[cell], ...entry, ...item, cell, pictures, trace, heatMaps };
}

const lists = new Map();
function loadList(cell) {
  if (!lists.has(cell)) {
    lists.set(
      cell,
      load(`${cell}/list`).then((entries) => entries.map((entry, index) => ({ ...entry, index }))),
    );
  }
  return lists.get(cell);
}

const binOf = (trace, token) => trace.binEdges.findIndex((edge) => edge > token) - 1;

// Maps are the seven positions, then the time bins. A position's own map is exact, so it wins.
function mapOf(trace, token) {
  const position = trace.positions.indexOf(token);
  return position >= 0 ? position : POSITIONS.length + binOf(trace, token);
}

// Empty where the map is the token's own.
function averagedOver(trace, token) {
  const bin = binOf(trace, token);
  const [first, last] = [trace.binEdges[bin] + 1, trace.binEdges[bin + 1]];
  const own = !trace.heat || first === last || trace.positions.includes(token);
  return own ? "" : `map: mean of ${first}–${last}`;
}

function describeMoment(trace, token) {
  const marks = MARKS.filter((_, mark) => trace.marks[mark] === token).join(", ");
  const parts = [`Token ${token + 1} of ${trace.length}`, marks, averagedOver(trace, token)];
  return parts.filter(Boolean).join(" · ");
}

function notesOf({ trace }) {
  const notes = trace
    ? [!trace.heat && study.noGeometry, trace.reliance && study.relianceCaveat]
    : [];
  return notes.filter(Boolean).join(" ");
}

function outcome(entry) {
  if (!entry.termination) return { mark: "–", name: "skipped", tone: "other" };
  if (entry.termination === "max_tokens")
    return { mark: "…", name: "out of tokens", tone: "other" };
  if (entry.termination === "max_tokens_loop")
    return { mark: "…", name: "stuck in a loop", tone: "other" };
  if (entry.correct === null) return null;
  return entry.correct
    ? { mark: "✓", name: "right", tone: "right" }
    : { mark: "✗", name: "wrong", tone: "wrong" };
}

function factsOf(item) {
  if (item.skipped) return [["Skipped", item.skipped]];
  return [
    ...item.facts,
    ["Mean entropy", `${number(item.h_full)} bits`],
    ["Engagement", number(item.v_thinking_auc)],
    ...(item.reliance_mean === null
      ? []
      : [["Mean reliance", `${number(item.reliance_mean)} nats`]]),
  ];
}
