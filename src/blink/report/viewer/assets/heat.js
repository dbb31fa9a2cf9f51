// The picture, its boxes and the heat map.

const COLOURS = {
  image: "#0072b2",
  evidence: "#009e73",
  share: "#d55e00",
  reliance: "#8a6d00",
  entropy: "#7a2a80",
  ink: "#1d2430",
  soft: "#5c6675",
  line: "#e6e9ee",
};
// Red, green, blue and opacity. It darkens all the way, so it reads without colour vision too.
const HEAT_STOPS = [
  [255, 220, 90, 0],
  [255, 190, 60, 90],
  [245, 110, 30, 150],
  [200, 35, 80, 185],
  [95, 10, 110, 205],
];
const HEAT_RAMP = Array.from({ length: 256 }, (_, level) => {
  const place = (level / 256) * (HEAT_STOPS.length - 1);
  const [low, high] = HEAT_STOPS.slice(Math.floor(place));
  return low.map((value, channel) => value + (high[channel] - value) * (place % 1));
});
const HEAT_COLOURS = HEAT_STOPS.map(([r, g, b, a]) => `rgb(${r} ${g} ${b} / ${a / 255})`);
// Drawn this much larger before the browser smooths it, a cell keeps soft edges and a flat middle.
const PIXELS_PER_CELL = 3;

// Each map holds a grid for each picture, of attention per unit of area.
class HeatMaps {
  constructor({ shapes, peaks, levels }) {
    Object.assign(this, { shapes, peaks, levels: bytes(levels) });
    // The sharpest moments saturate, or they would leave all the others pale.
    const inTime = Float32Array.from(peaks.slice(POSITIONS.length)).sort();
    this.traceTop = inTime[Math.floor(0.75 * inTime.length)];
  }

  // `top` is the density that gets the darkest colour.
  overlay(map, picture, top) {
    const cellsIn = (shapes) => shapes.reduce((sum, [rows, columns]) => sum + rows * columns, 0);
    const first = map * cellsIn(this.shapes) + cellsIn(this.shapes.slice(0, picture));
    const [rows, columns] = this.shapes[picture];
    const [width, height] = [columns * PIXELS_PER_CELL, rows * PIXELS_PER_CELL];
    const scale = Math.sqrt(this.peaks[map] / top);
    const image = new ImageData(width, height);
    for (let y = 0; y < height; y++) {
      const row = first + Math.floor(y / PIXELS_PER_CELL) * columns;
      for (let x = 0; x < width; x++) {
        const level = scale * this.levels[row + Math.floor(x / PIXELS_PER_CELL)];
        image.data.set(HEAT_RAMP[Math.min(255, Math.round(level))], 4 * (y * width + x));
      }
    }
    const canvas = Object.assign(element("canvas"), { width, height });
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  }
}

// Where each picture goes: the grid that shows them largest, with `above` free for a label.
function arrange(pictures, frame, above) {
  const layouts = pictures.map((_, index) => {
    const columns = index + 1;
    const [width, height] = [
      frame.width / columns,
      frame.height / Math.ceil(pictures.length / columns),
    ];
    return pictures.map((picture, place) => {
      const size = picture ?? { width: 4, height: 3 };
      const scale = Math.max(
        0,
        Math.min((width - 4) / size.width, (height - 4 - above) / size.height),
      );
      const [w, h] = [size.width * scale, size.height * scale];
      const [column, row] = [place % columns, Math.floor(place / columns)];
      return [
        frame.x + (column + 0.5) * width - w / 2,
        frame.y + (row + 0.5) * height - (h - above) / 2,
        w,
        h,
      ];
    });
  });
  const area = (layout) => layout.reduce((sum, [, , w, h]) => sum + w * h, 0);
  return layouts.sort((a, b) => area(b) - area(a))[0] ?? [];
}

// `map` is null for the bare pictures. They stand in the order of the question's numbers for them.
function drawScene(context, frame, item, map, { heat, rescale, top }) {
  const outline = (colour, lineWidth, ...corners) => {
    Object.assign(context, { strokeStyle: colour, lineWidth });
    context.strokeRect(...corners);
  };
  const { pictures, pictureNumbers, heatMaps } = item;
  const large = frame.height > 120;
  const labelled = large && pictures.length > 1;
  const order = [...pictures.keys()].sort((a, b) => pictureNumbers[a] - pictureNumbers[b]);
  const places = arrange(
    order.map((picture) => pictures[picture]),
    frame,
    labelled ? 16 : 0,
  );
  context.imageSmoothingQuality = "high";
  places.forEach(([x, y, width, height], place) => {
    const picture = order[place];
    if (labelled) write(context, `image ${pictureNumbers[picture]}`, x, y - 8);
    if (!pictures[picture]) {
      if (large) write(context, "This picture cannot be read.", x, y + 8);
      return;
    }
    context.drawImage(pictures[picture], x, y, width, height);
    if (heat && map !== null && heatMaps) {
      const overlay = heatMaps.overlay(map, picture, rescale ? heatMaps.peaks[map] : top);
      context.drawImage(overlay, x, y, width, height);
    }
    outline(COLOURS.line, 1, x, y, width, height);
    const weight = large ? 2 : 1;
    for (const box of item.boxes.filter((box) => box.picture === picture)) {
      // Just outside the box, so that the line covers none of the evidence.
      const corners = [
        x + box.x0 * width - weight,
        y + box.y0 * height - weight,
        (box.x1 - box.x0) * width + 2 * weight,
        (box.y1 - box.y0) * height + 2 * weight,
      ];
      outline("white", 2 * weight, ...corners);
      outline(COLOURS.evidence, weight, ...corners);
    }
  });
}
