// Turns the rows and the viewer's state into a Plotly figure: in 2-D, on a base map, or in 3-D.

const BASE_MAP_STYLE = "https://tiles.openfreemap.org/styles/positron";
const MUCH_NOISE = 1000; // rows; more are drawn fainter
const NO_MARGIN = { l: 0, r: 0, t: 0, b: 0 };

/** Returns the rows in batches of one colour and size, since Plotly is slow to style rows one by one. */
function batches(view, state) {
  const layer = view.layers[state.layer];
  const sizeFor = (count) => clamp(90 / Math.cbrt(count), 2, 9) * (state.isNarrow ? 0.75 : 1);
  const clustered = layer.numbers.filter((number) => number >= 0).length;
  const hasChoice = state.cluster !== null;
  const found = new Map();
  layer.numbers.forEach((number, row) => {
    const isNoise = number < 0;
    if (isNoise && !state.noise) return;
    const isSmall = isNoise || ["border", "assigned"].includes(view.roles[layer.roles?.[row]]);
    const isChosen = number === state.cluster;
    const key = 4 * (number % view.colours.length) + 2 * isSmall + isChosen;
    if (!found.has(key)) {
      // Noise is in the background, unless the run looks for anomalies.
      const isBackground = isNoise && !state.oddDots.length;
      const noise = layer.numbers.length - clustered;
      const opacity = isBackground && noise > MUCH_NOISE ? 0.4 : 0.85;
      const size = sizeFor(isBackground ? noise + clustered : isNoise ? noise : clustered);
      const marker = {
        color: colourOf(view, number),
        size: (hasChoice ? Math.max(size, 4) : size) * (isSmall ? 0.8 : 1.2),
        opacity: hasChoice && !isChosen ? 0.3 : opacity,
      };
      found.set(key, { marker, rows: [], order: isNoise ? -1 : Number(isChosen) });
    }
    found.get(key).rows.push(row);
  });
  return [...found.values()].sort((first, second) => first.order - second.order);
}

/** Returns a trace for each batch, and rings around the oddest rows. `place` gives its type and coordinates. */
function rowTraces(view, state, place) {
  const ring = (size, color) => ({ symbol: "circle-open", size, color, line: { width: 1.5 } });
  const rings = [
    { rows: state.oddDots, marker: ring(10, INK) },
    { rows: state.dot === null ? [] : [state.dot], marker: ring(18, "#d62728") },
  ];
  return [...batches(view, state), ...rings.filter(({ rows }) => rows.length)].map(({ marker, rows }) => ({
    mode: "markers",
    hoverinfo: "none", // the tooltip is ours
    customdata: rows,
    marker,
    ...place(...view.axes.map((values) => rows.map((row) => values[row]))),
  }));
}

/** Returns a trace of outlines for each colour. The chosen cluster's is dark. */
function outlineTraces(view, list, state, place) {
  if (!state.outlines || !list?.outlines) return [];
  const lines = new Map();
  const endLine = ({ x, y }) => [x, y].forEach((values) => values.push(null));
  list.outlines.forEach((rings, entry) => {
    const colour = list.numbers[entry] === state.cluster ? INK : list.colours[entry];
    if (!lines.has(colour)) lines.set(colour, { x: [], y: [] });
    const line = lines.get(colour);
    for (const [x, y] of rings) {
      const shift = longitudeShift(view, state, middle([Math.min(...x), Math.max(...x)]));
      x.forEach((value, vertex) => {
        // An outline is cut at the antimeridian and the poles, and the cut is no part of it.
        const isCut = (values, end) => Math.abs(values[vertex]) === end && values[vertex - 1] === values[vertex];
        if (view.isMap && (isCut(x, 180) || isCut(y, 90))) endLine(line);
        line.x.push(value + shift);
        line.y.push(y[vertex]);
      });
      endLine(line);
    }
  });
  return [...lines].map(([color, { x, y }]) => ({
    mode: "lines",
    hoverinfo: "skip",
    line: { color, width: color === INK ? 2 : 1.2 },
    opacity: state.cluster === null || color === INK ? 1 : 0.2,
    ...place(x, y),
  }));
}

/** Returns the multiple of 360° that brings a longitude nearest the view, so the antimeridian splits no cluster. */
function longitudeShift(view, state, x) {
  return view.isMap ? 360 * Math.round((middle(state.box[0]) - x) / 360) : 0;
}

/** Returns the tags, with the chosen cluster's first. A narrow plot has few. */
function shownTags(view, state) {
  const tags = view.layers[state.layer].tags;
  const chosen = tags.filter((tag) => tag.number === state.cluster);
  return [...new Set([...chosen, ...tags])].slice(0, state.isNarrow ? 3 : undefined);
}

function pinnedTag(tag) {
  return { ...tagLayout(tag), name: `${tag.number}`, ax: 16, ay: -16, arrowwidth: 1, arrowhead: 0, arrowcolor: INK };
}

function planeFigure(view, list, state) {
  const wrapped = (x) => x + longitudeShift(view, state, x);
  const data = [
    ...rowTraces(view, state, (x, y) => ({ type: "scattergl", x: x.map(wrapped), y })),
    // Outlines use SVG, because WebGL lines take seconds without a graphics card.
    ...outlineTraces(view, list, state, (x, y) => ({ type: "scatter", x, y })),
  ];
  const [xaxis, yaxis] = [0, 1].map((axis) => ({
    ...axisLayout(view.atlas ? "" : view.names[axis]),
    range: [...state.box[axis]],
    visible: view.kinds[axis] !== "layout",
    showgrid: !view.atlas,
    automargin: !view.atlas,
  }));
  if (view.isToScale || view.isMap) {
    const narrowing = view.isOnSphere ? Math.max(Math.cos((middle(state.box[1]) * Math.PI) / 180), 0.1) : 1;
    Object.assign(yaxis, { scaleanchor: "x", scaleratio: 1 / narrowing });
  }
  const margin = view.atlas ? { l: 72, r: 0, t: 0, b: 24 } : { ...LAYOUT.margin, t: 10 };
  return { data, layout: { xaxis, yaxis, margin, dragmode: "pan" } };
}

function baseMapFigure(view, list, state, { width, height }) {
  const place = (lon, lat) => ({ type: "scattermap", lon, lat });
  const data = [...rowTraces(view, state, place), ...outlineTraces(view, list, state, place)];
  for (const { marker } of data) delete marker?.symbol; // the map has no rings, so those become dots
  // At zoom 0 the world is 512 pixels wide, and Mercator's projection stretches latitudes.
  const lat = clamp(middle(state.box[1]), -85, 85);
  const degrees = Math.max(span(state.box[0]) / width, span(state.box[1]) / Math.cos((lat * Math.PI) / 180) / height);
  const zoom = clamp(Math.log2(360 / 512 / degrees), 0, 19);
  const map = { style: BASE_MAP_STYLE, center: { lon: middle(state.box[0]), lat }, zoom };
  return { data, layout: { map, margin: NO_MARGIN } };
}

function figure3d(view, list, state) {
  // Subtract an origin from large coordinates, because WebGL's float32 keeps only about seven digits.
  const origins = view.box.map((range) => {
    const step = 10 ** Math.ceil(Math.log10(span(range)));
    return Math.abs(middle(range)) > 100 * step ? Math.floor(range[0] / step) * step : 0;
  });
  const moved = (values, axis) => values.map((value) => value - origins[axis]);
  const place = (x, y, z) => ({ type: "scatter3d", x: moved(x, 0), y: moved(y, 1), z: moved(z, 2) });
  const data = rowTraces(view, state, place);
  for (const { marker } of data) {
    marker.size *= marker.color === view.noiseColour ? 0.45 : 0.75; // Plotly draws 3-D markers larger
    if (marker.opacity > 0.35) marker.opacity = 1; // translucent markers are drawn twice, which is slow
  }
  const longest = Math.max(...state.box.map(span));
  const scene = { aspectmode: "manual", aspectratio: {}, dragmode: "turntable" };
  ["x", "y", "z"].forEach((letter, axis) => {
    const origin = origins[axis].toLocaleString("en", { maximumSignificantDigits: 12 });
    const name = origins[axis] ? `${view.names[axis]} from ${origin}` : view.names[axis];
    const range = moved(state.box[axis], axis);
    const own = origins[axis] ? {} : ticks(view, axis, range, 6);
    const title = { text: escapeMarkup(name) };
    scene[`${letter}axis`] = { title, range, zeroline: false, showspikes: false, nticks: 6, ...own };
    scene.aspectratio[letter] = view.isToScale ? 1.6 * Math.max(span(state.box[axis]) / longest, 0.05) : 1;
  });
  const distance = state.isNarrow ? 1.75 : 1.1;
  const eye = { x: -0.8 * distance, y: -1.6 * distance, z: distance };
  scene.camera = structuredClone(state.camera) ?? { eye, center: { x: 0, y: 0, z: -0.15 } };
  scene.annotations = shownTags(view, state).map((tag) => {
    const [x, y, z] = tag.at.map((value, axis) => value - origins[axis]);
    return { ...pinnedTag(tag), text: `${tag.number}`, x, y, z };
  });
  return { data, layout: { scene, margin: NO_MARGIN } };
}
