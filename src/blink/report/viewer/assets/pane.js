// One item on the page: its question, picture, curves and text, all tied to one cursor.

const PLAY_MILLISECONDS = 9000;

// Items that stand side by side share their axes and their colour scale.
const viewOf = (items) => ({
  ...chartScales(items),
  top: largest(items.map((item) => item.heatMaps?.traceTop)),
  heat: $("#heat").checked,
  rescale: $("#rescale").checked,
});

// Clear a canvas, match it to its size on screen, and hand `draw` CSS pixels.
function paint(canvas, draw, { clientWidth: width, clientHeight: height } = canvas) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  if (!width || !height) return;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  draw(context, { x: 0, y: 0, width, height });
}

// The browser lays out only the blocks of text in view. One ends with a line if it can, or else
// with a word.
function endsBlock(size, lastPiece, nextPiece) {
  return (
    (size > 100 && lastPiece.endsWith("\n")) ||
    (size > 500 && nextPiece.startsWith(" ")) ||
    size > 600
  );
}

function badgesOf(item) {
  return [
    outcome(item),
    item.confidentBlind && { name: "confident and blind", tone: "blind" },
  ].filter(Boolean);
}

class Pane {
  // `token` is the reader's choice, and `settled` is called when they make one. `shown` is the token
  // on show: another one while the pointer previews it.
  constructor(item, token, settled) {
    Object.assign(this, {
      item,
      settled,
      trace: item.trace,
      root: $("#pane").content.firstElementChild.cloneNode(true),
    });
    this.token = this.trace ? clamp(token ?? this.trace.positions[0], 0, this.trace.length - 1) : 0;
    this.describe();
    this.root.classList.toggle("untraced", !this.trace);
    if (!this.trace) return;
    this.root.classList.toggle("mapless", !item.heatMaps);
    this.buildText();
    this.buildFilm();
    this.listen();
  }

  part(selector) {
    return $(selector, this.root);
  }

  describe() {
    const { item } = this;
    this.part("h2").append(
      element("bdi", "id", item.id),
      ...badgesOf(item).map(({ name, tone }) => element("span", `badge ${tone}`, name)),
      element("small", "", [item.model, item.dataset].filter(Boolean).join(" on ")),
    );
    this.part(".question").textContent = item.question;
    this.part(".choices").append(
      ...item.choices.map((choice) => element("li", "", element("bdi", "", choice))),
    );
    for (const [name, value] of factsOf(item)) {
      this.part(".facts").append(
        element("div", "", element("dt", "", name), element("dd", "", element("bdi", "", value))),
      );
    }
    this.part(".ramp i").style.background = `linear-gradient(90deg, ${HEAT_COLOURS})`;
    this.part(".notes").textContent = notesOf(item);
  }

  buildText() {
    const { pieces, v, entropy, positions } = this.trace;
    // A few spikes would otherwise leave all the rest unshaded.
    const top = v.toSorted()[Math.floor(0.97 * v.length)] || 1;
    let block;
    this.spans = pieces.map((piece, token) => {
      if (!block || endsBlock(block.size, pieces[token - 1], piece)) {
        block = this.part(".text").appendChild(Object.assign(element("div"), { size: 0 }));
      }
      block.size++;
      const forced = Number.isNaN(entropy[token]) ? " forced" : "";
      const answer = token >= positions[5] && token <= positions[6] ? " answer" : "";
      const shade = Math.min(7, Math.round((7 * v[token]) / top));
      return block.appendChild(element("span", `s${shade}${forced}${answer}`, piece));
    });
    if (this.trace.opener) this.spans[0].before(element("i", "forced", this.trace.opener));
  }

  buildFilm() {
    this.frames = this.trace.marks.map((token, mark) => {
      const value = element("small", "", token < 0 ? "none" : `V ${number(this.trace.v[token])}`);
      const button = element("button", "", element("canvas"), `${MARKS[mark]} `, value);
      return Object.assign(button, { disabled: token < 0, onclick: () => this.choose(token) });
    });
    this.part(".film").append(...this.frames);
  }

  listen() {
    const [curves, text, scrubber] = [".curves canvas", ".text", ".scrubber"].map((name) =>
      this.part(name),
    );
    const preview = (token, scroll) => this.playing || this.show(token, scroll);
    curves.onpointermove = (event) => preview(this.chart.tokenAt(event.offsetX), true);
    curves.onpointerleave = () => preview(this.token, true);
    curves.onclick = (event) => this.choose(this.chart.tokenAt(event.offsetX));
    text.onpointermove = (event) => {
      if (event.target.matches("span")) preview(this.spans.indexOf(event.target), false);
    };
    text.onpointerleave = () => preview(this.token, false);
    text.onclick = (event) =>
      event.target.matches("span") && this.choose(this.spans.indexOf(event.target));
    scrubber.max = this.trace.length - 1;
    scrubber.oninput = () => this.choose(scrubber.valueAsNumber);
    this.part(".play").onclick = () => this.togglePlay();
  }

  // Everything that depends on the pane's size or the page's options.
  draw(view) {
    this.view = view;
    if (!this.trace) return this.drawScene(null);
    const curves = this.part(".curves canvas");
    this.backdrop = element("canvas");
    this.chart = new Chart(
      this.trace,
      { x: 0, y: 0, width: curves.clientWidth, height: curves.clientHeight },
      view,
    );
    paint(this.backdrop, (context) => this.chart.drawCurves(context), curves);
    this.frames.forEach((button, mark) => {
      const map = button.disabled ? null : mapOf(this.trace, this.trace.marks[mark]);
      paint($("canvas", button), (context, frame) =>
        drawScene(context, frame, this.item, map, this.view),
      );
    });
    this.map = null;
    this.moveTo(this.token);
  }

  drawScene(map) {
    this.map = map;
    paint(this.part(".scene canvas"), (context, frame) =>
      drawScene(context, frame, this.item, map, this.view),
    );
  }

  // Put a token on show, and leave the choice as it is.
  show(wanted, scroll) {
    const { trace } = this;
    const token = clamp(wanted, 0, trace.length - 1);
    const [text, span] = [this.part(".text"), this.spans[token]];
    const offset = span.getBoundingClientRect().top - text.getBoundingClientRect().top;
    if (scroll && (offset < 0 || offset > text.clientHeight - 28))
      text.scrollTop += offset - text.clientHeight / 2;
    this.spans[this.shown]?.classList.remove("shown");
    span.classList.add("shown");
    this.shown = token;
    if (mapOf(trace, token) !== this.map) this.drawScene(mapOf(trace, token));
    paint(this.part(".curves canvas"), (context, { width, height }) => {
      context.drawImage(this.backdrop, 0, 0, width, height);
      this.chart.drawCursor(context, token, this.token);
    });
    this.part(".moment").textContent = describeMoment(trace, token);
    this.part(".moment").classList.toggle("preview", token !== this.token);
  }

  moveTo(wanted) {
    const { trace } = this;
    const token = clamp(wanted, 0, trace.length - 1);
    this.spans[this.token].classList.remove("here");
    this.spans[token].classList.add("here");
    this.token = token;
    this.frames.forEach((button, mark) => (button.ariaPressed = trace.marks[mark] === token));
    const ariaValueText = `token ${token + 1}, ${trace.pieces[token].trim()}, V ${number(trace.v[token])}`;
    Object.assign(this.part(".scrubber"), { value: token, ariaValueText });
    this.show(token, true);
  }

  choose(token) {
    this.pause();
    this.moveTo(token);
    this.settled();
  }

  // A stride is a time bin, or as far in a trace that needs none.
  step(direction, stride) {
    const { binEdges, exact, length } = this.trace;
    if (stride && !exact) this.choose(binEdges[binOf(this.trace, this.token) + direction] ?? 0);
    else this.choose(this.token + direction * (stride ? Math.ceil(length / 32) : 1));
  }

  pause() {
    cancelAnimationFrame(this.playing);
    this.playing = 0;
    this.part(".play").textContent = "Play";
  }

  togglePlay() {
    if (this.playing) return this.choose(this.token);
    const last = this.trace.length - 1;
    const [from, began] = [this.token < last ? this.token : 0, performance.now()];
    const advance = () => {
      const token = from + Math.floor(((performance.now() - began) / PLAY_MILLISECONDS) * last);
      if (token >= last) return this.choose(last);
      if (token !== this.token) this.moveTo(token);
      this.playing = requestAnimationFrame(advance);
    };
    this.part(".play").textContent = "Pause";
    advance();
  }
}
