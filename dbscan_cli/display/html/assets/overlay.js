// What changes with each pan and zoom of the 2-D plot: ticks, tags, counts, and a map's land, towns and scale bar.

const MAX_TOWNS = 16;
const TOWNS_TRIED = 500;
const MAX_PILES = 3;
const SMALLEST_PILE = 10; // rows at one position
const TAG_DIRECTIONS = [1, 2.2].flatMap((far) => [[1, -far], [-1, -far], [1, far], [-1, far]]);

/** Converts plot coordinates to pixels, and keeps labels from overlapping. */
class Frame {
  constructor(box, { width, height }) {
    Object.assign(this, { box, width, height, taken: [] });
  }

  pixelAt(x, y) {
    const [across, up] = this.box;
    return [((x - across[0]) / span(across)) * this.width, ((up[1] - y) / span(up)) * this.height];
  }

  contains(x, y) {
    return [x, y].every((value, axis) => this.box[axis][0] <= value && value <= this.box[axis][1]);
  }

  /** Reserves room for a label, if it is free. */
  claim(left, centre, width, height = 22) {
    const isInside = left > 0 && left + width < this.width && centre > height / 2 && centre < this.height - height / 2;
    const overlaps = ([x, y, otherWidth, otherHeight]) =>
      left < x + otherWidth && x < left + width && Math.abs(centre - y) < (height + otherHeight) / 2;
    return isInside && !this.taken.some(overlaps) && this.taken.push([left, centre, width, height]) > 0;
  }
}

/** Returns the changes to Plotly's layout for the current view, whose plotting area is `size` pixels. */
function overlay(view, state, size) {
  const frame = new Frame(state.box, size);
  const changes = { annotations: [], shapes: [] };
  [size.width / 100, size.height / 70].forEach((count, axis) => {
    for (const [key, value] of Object.entries(ticks(view, axis, state.box[axis], Math.max(count, 3)))) {
      changes[`${"xy"[axis]}axis.${key}`] = value;
    }
  });
  const tags = shownTags(view, state).map((tag) => {
    const [x, y] = tag.at;
    return [tag, x + longitudeShift(view, state, x), y];
  });
  const towns = view.atlas ? townsInView(view, state, frame) : [];
  if (view.atlas) addGeography(changes, view.atlas, frame);
  addTowns(changes, towns.splice(0, 1), frame); // the largest goes before the tags
  for (const [, x, y] of tags) frame.taken.push([...frame.pixelAt(x, y), 0, 6]); // a tag must not hide a cluster
  for (const [tag, x, y] of tags.filter(([, x, y]) => frame.contains(x, y))) {
    const placed = placeTag(tag, x, y, frame) ?? placeTag({ ...tag, text: `${tag.number}` }, x, y, frame);
    if (placed) changes.annotations.push(placed);
  }
  addPiles(changes, view, state, frame);
  addTowns(changes, towns, frame);
  return changes;
}

/** Writes the count beside the largest piles of rows in view, since each looks like one row. */
function addPiles(changes, view, state, frame) {
  const piles = new Map();
  view.counts.forEach((count, dot) => {
    if (count < SMALLEST_PILE || (!state.noise && view.layers[state.layer].numbers[dot] < 0)) return;
    const [x, y] = [view.axes[0][dot] + longitudeShift(view, state, view.axes[0][dot]), view.axes[1][dot]];
    if (frame.contains(x, y)) piles.set(`${x} ${y}`, { count, x, y });
  });
  for (const { count, x, y } of [...piles.values()].sort((a, b) => b.count - a.count).slice(0, MAX_PILES)) {
    const placed = placeTag({ text: `${withCommas(count)} rows here`, colour: "white" }, x, y, frame);
    if (placed) changes.annotations.push({ ...placed, font: { color: INK, size: 11 }, captureevents: false });
  }
}

/** Returns the annotation of a tag on the first side of its point that has room, or null. */
function placeTag(tag, x, y, frame) {
  const [left, top] = frame.pixelAt(x, y);
  const lines = tag.text.split("\n");
  const [width, height] = [6.8 * Math.max(...lines.map((line) => line.length)) + 12, 15 * lines.length + 7];
  if (width > frame.width / 2) return null; // on a phone it would hide the rows
  const fits = ([across, down]) =>
    frame.claim(across > 0 ? left + 12 : left - 12 - width, top + 0.9 * height * down, width, height);
  const [across, down] = TAG_DIRECTIONS.find(fits) ?? [];
  if (!across) return null;
  return { ...pinnedTag(tag), x, y, ax: 12 * across, ay: 0.9 * height * down, xanchor: across > 0 ? "left" : "right" };
}

/** Adds land, borders, the scale bar and the credit. */
function addGeography(changes, atlas, frame) {
  const latitude = middle(frame.box[1]);
  const across = span(frame.box[0]) * atlas.metresPerDegree * Math.max(Math.cos((latitude * Math.PI) / 180), 1e-3);
  const hasCoast = across >= atlas.narrowestCoast;
  changes.plot_bgcolor = hasCoast ? atlas.colours.water : atlas.colours.land;
  if (hasCoast) {
    const path = (lines) => ({ type: "path", layer: "below", path: svgPath(lines, atlas.stepsPerDegree, frame) });
    const land = { ...path(atlas.land), fillcolor: atlas.colours.land, line: { width: 0 } };
    const borders = { ...path(atlas.borders), line: { color: atlas.colours.border, width: 0.8 } };
    changes.shapes.push(...[land, borders].filter((shape) => shape.path));
  }

  for (const pole of [-90, 90]) {
    const beyond = { type: "rect", xref: "x domain", x0: 0, x1: 1, y0: pole, y1: 100 * pole, layer: "below" };
    changes.shapes.push({ ...beyond, fillcolor: "white", line: { width: 0 } });
  }

  frame.claim(1, frame.height - 20, frame.width - 2);
  const metres = roundStep(across / 4);
  let length = metres >= 1000 ? `${withCommas(metres / 1000)} km` : `${metres} m`;
  if (span(frame.box[1]) > 20) length += ` at ${degreesText(Math.round(latitude), "NS")}`; // the scale varies
  const corner = { xref: "x domain", yref: "y domain" };
  const text = { ...corner, showarrow: false, yanchor: "bottom" };
  const line = { color: INK, width: 2 };
  changes.shapes.push({ ...corner, type: "line", x0: 0.02, x1: 0.02 + metres / across, y0: 0.03, y1: 0.03, line });
  changes.annotations.push(
    { ...text, text: length, x: 0.02, y: 0.03, xanchor: "left", font: { color: INK } },
    { ...text, text: atlas.credit, x: 1, y: 0, xanchor: "right", font: { size: 9 } },
  );
}

/** Returns the largest towns in view, as [name, x, y]. */
function townsInView(view, state, frame) {
  const [longitudes, latitudes] = view.atlas.towns;
  const towns = view.atlas.townNames.map((name, town) => {
    return [name, longitudes[town] + longitudeShift(view, state, longitudes[town]), latitudes[town]];
  });
  return towns.filter(([, x, y]) => frame.contains(x, y)).slice(0, TOWNS_TRIED);
}

function addTowns(changes, towns, frame) {
  const most = frame.taken.length + MAX_TOWNS;
  const font = { size: 11, style: "italic", color: "#454d59", shadow: "0 0 2px white, 0 0 2px white, 0 0 2px white" };
  for (const [name, x, y] of towns) {
    if (frame.taken.length < most && frame.claim(...frame.pixelAt(x, y), 6 * name.length + 24)) {
      const text = `• ${escapeMarkup(name)}`;
      changes.annotations.push({ text, x, y, showarrow: false, xanchor: "left", xshift: -4, font });
    }
  }
}

/** Returns an SVG path of the lines, squeezed to the surroundings of the view and thinned to its pixels. */
function svgPath({ steps: [east, north], sizes }, stepsPerDegree, frame) {
  const [[left, right], [bottom, top]] = frame.box.map((range) => [range[0] - span(range), range[1] + span(range)]);
  const pixel = (1.5 * span(frame.box[0])) / frame.width;
  const paths = [];
  for (const shift of multiples(360, [Math.max(left, -720) - 180, Math.min(right, 720) + 180])) {
    let [x, y, vertex] = [0, 0, 0];
    for (const size of sizes) {
      const kept = [];
      let [lastX, lastY] = [Infinity, Infinity];
      for (const end = vertex + size; vertex < end; vertex++) {
        const ownX = clamp((x += east[vertex]) / stepsPerDegree + shift, left, right);
        const ownY = clamp((y += north[vertex]) / stepsPerDegree, bottom, top);
        const isOutside = ownX === left || ownX === right || ownY === bottom || ownY === top;
        const gap = Math.abs(ownX - lastX) + Math.abs(ownY - lastY);
        if (gap < pixel * (isOutside ? 30 : 1) && (vertex < end - 1 || gap === 0)) continue;
        [lastX, lastY] = [ownX, ownY];
        kept.push(`${ownX.toFixed(3)},${ownY.toFixed(3)}`);
      }
      if (kept.length > 1) paths.push(`M${kept.join("L")}`);
    }
  }
  return paths.join("");
}
