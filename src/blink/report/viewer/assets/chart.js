// Attention, image share, reliance and entropy over a response.

const CHART_LEFT = 56;
const CHART_RIGHT = 10;

function write(context, text, x, y, { colour = COLOURS.soft, align = "left", font = "11px" } = {}) {
  Object.assign(context, {
    fillStyle: colour,
    textAlign: align,
    textBaseline: "middle",
    font: `${font} system-ui, sans-serif`,
  });
  context.fillText(text, x, y);
  return context.measureText(text).width;
}

// A NaN leaves a gap.
function stroke(context, points, colour, { width = 1, alpha = 1, dash = [] } = {}) {
  context.save();
  Object.assign(context, {
    strokeStyle: colour,
    lineWidth: width,
    globalAlpha: alpha,
    lineJoin: "bevel",
  });
  context.setLineDash(dash);
  context.beginPath();
  points.forEach(([x, y], index) =>
    context[Number.isNaN(points[index - 1]?.[1]) ? "moveTo" : "lineTo"](x, y),
  );
  context.stroke();
  context.restore();
}

function dot(context, x, y, radius, colour) {
  Object.assign(context, { fillStyle: colour, strokeStyle: "white", lineWidth: 1 });
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.fill();
  context.stroke();
}

// At most 400 points [token, mean of the tokens within `reach` of it].
function movingMean(values, reach) {
  const count = Math.min(values.length, 400);
  return Array.from({ length: count }, (_, point) => {
    const token = Math.round((point * (values.length - 1)) / Math.max(1, count - 1));
    let [sum, known] = [0, 0];
    for (const value of values.subarray(Math.max(0, token - reach), token + reach + 1)) {
      if (!Number.isNaN(value)) [sum, known] = [sum + value, known + 1];
    }
    return [token, sum / known];
  });
}

// Single tokens, or short means where there are too many to draw.
const fineCurve = (values) => movingMean(values, Math.floor(values.length / 800));

// To one significant digit.
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return value && Math.ceil(value / unit) * unit;
}

function chartScales(items) {
  const traces = items.map((item) => item.trace).filter(Boolean);
  const masses = traces.flatMap((trace) => [
    ...trace.v,
    ...trace.dilution,
    ...(trace.evidence ?? []),
  ]);
  const lowest = masses.reduce((low, mass) => (mass > 0 && mass < low ? mass : low), 0.1);
  const drawn = (name) =>
    traces.flatMap((trace) =>
      trace[name] ? fineCurve(trace[name]).map(([, value]) => value) : [],
    );
  const reliance = drawn("reliance");
  return {
    decades: clamp(Math.ceil(-Math.log10(lowest)), 1, 5),
    share:
      Math.min(1, Math.ceil(10 * largest(traces.map((trace) => largest(trace.share)))) / 10) || 1,
    entropy: Math.ceil(largest(drawn("entropy"))) || 1,
    reliance: reliance.length && [
      -roundUp(largest(reliance.map((nats) => -nats))),
      roundUp(largest(reliance)) || 1,
    ],
  };
}

class Chart {
  constructor(trace, frame, scales) {
    Object.assign(this, {
      trace,
      frame,
      left: frame.x + CHART_LEFT,
      right: frame.x + frame.width - CHART_RIGHT,
    });
    // A tick close to zero's would be written over it.
    const linear = (top, low = 0) => ({
      ticks: [0, ...[low, top].filter((tick) => Math.abs(tick) > 0.3 * (top - low))],
      rise: (value) => (value - low) / (top - low),
    });
    const logarithmic = {
      ticks: Array.from({ length: scales.decades + 1 }, (_, decade) => 10 ** -decade),
      rise: (value) => 1 + Math.log10(value) / scales.decades,
    };
    const wanted = [
      ["attention", 2.5, logarithmic],
      scales.reliance && ["reliance", 1.5, linear(scales.reliance[1], scales.reliance[0])],
      ["share", 1, linear(scales.share)],
      ["entropy", 1, linear(scales.entropy)],
    ].filter(Boolean);
    const room = frame.height - wanted.length * 26 - 20;
    const unit = room / wanted.reduce((sum, [, units]) => sum + units, 0);
    let bottom = frame.y;
    this.panels = wanted.map(([name, units, { ticks, rise }]) => {
      const [top, height] = [bottom + 26, units * unit];
      bottom = top + height;
      const y = (value) => top + height * (1 - clamp(rise(value), 0, 1));
      return (this[name] = { name, top, height, ticks, y });
    });
    this.bottom = bottom;
  }

  x(token) {
    return this.left + ((this.right - this.left) * token) / Math.max(1, this.trace.length - 1);
  }

  tokenAt(x) {
    return Math.round(((x - this.left) / (this.right - this.left)) * (this.trace.length - 1));
  }

  drawAxes(context) {
    const { positions, length } = this.trace;
    const [answerStart, answerEnd] = positions.slice(5);
    for (const { top, height, ticks, y } of this.panels) {
      if (answerStart >= 0) {
        const [from, to] = [
          this.x(Math.max(0, answerStart - 0.5)),
          this.x(Math.min(length - 1, answerEnd + 0.5)),
        ];
        context.fillStyle = "#fff3d1";
        context.fillRect(from, top, Math.max(2, to - from), height);
      }
      for (const tick of ticks) {
        stroke(
          context,
          [
            [this.left, y(tick)],
            [this.right, y(tick)],
          ],
          COLOURS.line,
        );
        write(context, number(tick), this.left - 6, y(tick), { align: "right" });
      }
    }
    write(context, "token 1", this.left, this.bottom + 12);
    const step = [1, 2, 5, 10]
      .map((n) => n * 10 ** Math.floor(Math.log10(length / 6)))
      .find((n) => n >= length / 6);
    for (let token = Math.max(2, step); token <= length; token += Math.max(1, step)) {
      const x = this.x(token - 1);
      if (x > this.left + 56 && x < this.right - 60)
        write(context, token, x, this.bottom + 12, { align: "center" });
    }
    if (answerStart >= 0)
      write(context, "answer", this.right, this.bottom + 12, { align: "right", colour: "#8a6400" });
  }

  drawCurves(context) {
    const { trace, attention } = this;
    const place = (points, panel) =>
      points.map(([token, value]) => [this.x(token), panel.y(value)]);
    const curve = (values, panel, colour, from = 0) => {
      const smooth = movingMean(values.subarray(from), Math.round(trace.length / 50));
      stroke(context, place(fineCurve(values), panel), colour, { alpha: 0.3 });
      stroke(
        context,
        place(
          smooth.map(([token, value]) => [token + from, value]),
          panel,
        ),
        colour,
        { width: 2 },
      );
    };
    this.drawAxes(context);
    stroke(context, place(movingMean(trace.dilution, 0), attention), COLOURS.soft, {
      width: 1.5,
      dash: [5, 4],
    });
    if (trace.evidence && trace.exact) {
      curve(trace.evidence.subarray(POSITIONS.length), attention, COLOURS.evidence);
    } else if (trace.evidence) {
      const steps = trace.binEdges
        .slice(1)
        .flatMap((stop, bin) =>
          [trace.binEdges[bin], stop].map((edge) => [
            clamp(edge - 0.5, 0, trace.length - 1),
            trace.evidence[POSITIONS.length + bin],
          ]),
        );
      stroke(context, place(steps, attention), COLOURS.evidence, { width: 1.5 });
    }
    curve(trace.v, attention, COLOURS.image);
    curve(trace.share, this.share, COLOURS.share, trace.recentKeys);
    if (trace.reliance) curve(trace.reliance, this.reliance, COLOURS.reliance);
    curve(trace.entropy, this.entropy, COLOURS.entropy);
    trace.positions.forEach((token, position) => {
      if (token < 0) return;
      dot(context, this.x(token), attention.y(trace.v[token]), 3.5, COLOURS.image);
      if (trace.evidence)
        dot(context, this.x(token), attention.y(trace.evidence[position]), 3.5, COLOURS.evidence);
    });
  }

  drawRule(context, token, style) {
    for (const { top, height } of this.panels) {
      const ends = [top, top + height].map((y) => [this.x(token), y]);
      stroke(context, ends, COLOURS.ink, style);
    }
  }

  // The legend doubles as the read-out of the token on show, which may be a preview.
  drawCursor(context, token, chosen = token) {
    const { trace } = this;
    const legends = {
      attention: [
        ["Image (V)", trace.v[token], COLOURS.image],
        trace.evidence && ["Evidence", trace.evidence[mapOf(trace, token)], COLOURS.evidence],
        ["Dilution line", trace.dilution[token], COLOURS.soft, [4, 3]],
      ],
      reliance: [
        [
          `Reliance, ${trace.reliance ? "nats" : "not measured"}`,
          trace.reliance?.[token],
          COLOURS.reliance,
        ],
      ],
      share: [["Image share", trace.share[token], COLOURS.share]],
      entropy: [["Entropy, bits", trace.entropy[token], COLOURS.entropy]],
    };
    this.drawRule(context, chosen, { alpha: 0.7 });
    if (token !== chosen) this.drawRule(context, token, { alpha: 0.5, dash: [2, 3] });
    this.panels.forEach(({ name: panel, top, y }) => {
      const roomy = this.frame.width > 500;
      let x = roomy ? this.left : this.frame.x;
      for (const [name, value, colour, dash] of legends[panel].filter(Boolean)) {
        stroke(
          context,
          [
            [x, top - 13],
            [x + 12, top - 13],
          ],
          colour,
          { width: 2, dash },
        );
        x +=
          16 +
          write(context, name, x + 16, top - 13, {
            colour: COLOURS.ink,
            font: roomy ? "12px" : "10px",
          });
        write(context, number(value), x + 4, top - 13, {
          colour: COLOURS.ink,
          font: roomy ? "600 12px" : "600 10px",
        });
        x += roomy ? 70 : 48;
        dot(context, this.x(token), y(value), 4.5, colour);
      }
    });
  }
}
