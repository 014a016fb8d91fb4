// Chooses the box that the plot shows: a range along each axis.

const around = (centre, reach) => [centre - reach, centre + reach];

/** Returns the range of some values, without those that lie over `fence` interquartile ranges beyond the quartiles. */
function rangeOf(values, fence) {
  const sorted = Float64Array.from(values).sort();
  const [low, high] = [0.25, 0.75].map((share) => sorted[Math.floor(share * sorted.length)]);
  const reach = fence ? fence * (high - low) : Infinity;
  return [sorted.find((value) => value >= low - reach), sorted.findLast((value) => value <= high + reach)];
}

/** Returns a box around a cluster's dots and outline. In a projection, a few strays would make it far too large. */
function clusterBox(view, list, entry) {
  const numbers = view.layers[0].numbers;
  const ranges = view.axes.map((all, axis) => {
    const outline = list.outlines?.[entry].flatMap((ring) => ring[axis] ?? []) ?? [];
    const values = all.filter((_, dot) => numbers[dot] === list.numbers[entry]).concat(outline);
    if (!view.isMap || axis > 0) return rangeOf(values, view.isProjected ? 2 : 0);
    // A cluster that crosses the map's edge has a narrower range if longitudes wrap elsewhere.
    const wrapped = (centre) => rangeOf(values.map((x) => x + 360 * Math.round((centre - x) / 360)));
    return [middle(view.box[0]), 0, 180].map(wrapped).reduce((best, own) => (span(own) < span(best) - 1 ? own : best));
  });
  const full = view.box.map(span);
  if (view.isStacked) return [around(middle(ranges[0]), 2 * span(ranges[0]) || full[0] / 200), [0, 1.2 * ranges[1][1]]];
  // Spans are compared as they are if the plot is to scale, and otherwise as shares of the first view.
  const units = view.isToScale ? full.map(() => Math.max(...full)) : full;
  const share = Math.max(...ranges.map((range, axis) => span(range) / units[axis])) || 0.01; // 1% for a point
  return ranges.map((range, axis) => around(middle(range), 0.75 * Math.max(span(range), 0.3 * share * units[axis])));
}

/** Returns a box that is widened to include a dot. */
function boxWith(view, box, dot) {
  return box.map(([low, high], axis) => {
    const at = view.axes[axis][dot] + (axis ? 0 : longitudeShift(view, { box }, view.axes[0][dot]));
    const margin = 0.05 * (Math.max(high, at) - Math.min(low, at));
    return [Math.min(low, at - margin), Math.max(high, at + margin)];
  });
}

/** Returns the box, or the nearest that is within the limits of zoom: the world, or three times all the rows. */
function limitedBox(view, box) {
  const extents = [0, 1].map((axis) => rangeOf(view.axes[axis].concat(view.box[axis])));
  const widest = view.isMap ? [400, 200] : extents.map((extent) => 3 * span(extent));
  let excess = widest.map((most, axis) => span(box[axis]) / most);
  if (view.isToScale || view.isMap) excess = excess.map(() => Math.min(...excess)); // one axis only fills the plot
  return box.map((range, axis) => {
    const narrowest = 1e-8 * span(view.box[axis]); // as precise as the coordinates
    const size = Math.max(excess[axis] > 1 ? span(range) / excess[axis] : span(range), narrowest);
    let centre = excess[axis] > 1 ? clamp(middle(range), ...extents[axis]) : middle(range);
    const north = Math.max(100 - size / 2, 0);
    if (view.isMap && axis === 1) centre = clamp(centre, -north, north); // little beyond a pole
    return size === span(range) && centre === middle(range) ? range : around(centre, size / 2);
  });
}
