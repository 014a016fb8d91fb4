// Turns the rows and the viewer's state into a Plotly figure: in 2-D, on a base map, or in 3-D.

const middle = ([low, high]) => (low + high) / 2;
const span = ([low, high]) => high - low;

/** Returns the rows in batches of one colour and size, since Plotly is slow to style rows one by one. */
function batches(view, state) {
  const layer = view.layers[state.layer];
  const border = view.roles.indexOf("border");
  const size = Math.min(Math.max(90 / Math.cbrt(layer.colourIndices.length), 2), 9) * (state.isNarrow ? 0.75 : 1);
  const found = new Map();
  layer.colourIndices.forEach((colourIndex, row) => {
    const isNoise = colourIndex < 0;
    if (isNoise && !state.noise) return;
    const isSmall = isNoise || layer.roles?.[row] === border;
    const isChosen = layer.numbers[row] === state.cluster?.number;
    const key = 4 * colourIndex + 2 * isSmall + isChosen;
    if (!found.has(key)) {
      const opacity = isNoise ? 0.55 : 0.75;
      const marker = {
        color: isNoise ? view.noiseColour : view.colours[colourIndex],
        size: (state.cluster ? Math.max(size, 5) : size) * (isSmall ? 0.7 : 1),
        opacity: state.cluster && !isChosen ? 0.3 : opacity,
      };
      found.set(key, { marker, rows: [], order: isNoise ? -1 : Number(isChosen) });
    }
    found.get(key).rows.push(row);
  });
  return [...found.values()].sort((first, second) => first.order - second.order);
}

/** Returns a trace for each batch. `place` gives its type and coordinates. */
function rowTraces(view, state, place) {
  return batches(view, state).map(({ marker, rows }) => ({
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
  list.outlines.forEach((rings, entry) => {
    const colour = list.numbers[entry] === state.cluster?.number ? INK : list.colours[entry];
    if (!lines.has(colour)) lines.set(colour, { x: [], y: [] });
    const line = lines.get(colour);
    for (const [x, y] of rings) {
      const shift = longitudeShift(view, state, middle([Math.min(...x), Math.max(...x)]));
      x.forEach((value, vertex) => {
        line.x.push(value + shift);
        line.y.push(y[vertex]);
      });
      line.x.push(null);
      line.y.push(null);
    }
  });
  return [...lines].map(([color, { x, y }]) => ({
    mode: "lines",
    hoverinfo: "skip",
    line: { color, width: 1.2 },
    ...place(x, y),
  }));
}

/** Returns the multiple of 360° that brings a longitude nearest the view, so the antimeridian splits no cluster. */
function longitudeShift(view, state, x) {
  return view.isMap ? 360 * Math.round((middle(state.box[0]) - x) / 360) : 0;
}

function shownTags(view, state) {
  const tags = view.layers[state.layer].tags;
  return state.isNarrow ? tags.slice(0, 6) : tags;
}

const PIN = { ax: 16, ay: -16, arrowwidth: 1, arrowhead: 0, arrowcolor: INK };

// A map drawn to scale may extend past the poles, so those ticks are blank.
const PAST_THE_POLES = Object.fromEntries(
  [100, 150, 200, 250].flatMap((y) => [`${y}°`, `−${y}°`]).map((tick) => [tick, " "]),
);

function planeFigure(view, list, state) {
  const wrapped = (x) => x + longitudeShift(view, state, x);
  const data = [
    ...rowTraces(view, state, (x, y) => ({ type: "scattergl", x: x.map(wrapped), y })),
    // Outlines use SVG, because WebGL lines take seconds without a graphics card.
    ...outlineTraces(view, list, state, (x, y) => ({ type: "scatter", x, y })),
  ];
  const centres = view.layers[state.layer].centres;
  if (centres) {
    const marker = { symbol: "cross", size: 12, color: "white", line: { color: "black", width: 1 } };
    const [x, y] = centres;
    data.push({ type: "scattergl", mode: "markers", hoverinfo: "skip", x: x.map(wrapped), y, marker });
  }
  const [xaxis, yaxis] = [0, 1].map((axis) => ({
    ...axisLayout(view.names[axis]),
    range: [...state.box[axis]],
    ticksuffix: view.isMap ? "°" : "",
  }));
  if (view.isMap) yaxis.labelalias = PAST_THE_POLES;
  if (view.isToScale || view.isMap) {
    const narrowing = view.isOnSphere ? Math.max(Math.cos((middle(state.box[1]) * Math.PI) / 180), 0.1) : 1;
    Object.assign(yaxis, { scaleanchor: "x", scaleratio: 1 / narrowing });
  }
  const annotations = shownTags(view, state).map((tag) => {
    const [x, y] = tag.at;
    return { ...tagLayout(tag), ...PIN, x: wrapped(x), y };
  });
  return { data, layout: { xaxis, yaxis, annotations, dragmode: "pan" }, buttons: ["zoomIn2d", "zoomOut2d"] };
}

function baseMapFigure(view, list, state, { width, height }) {
  const place = (lon, lat) => ({ type: "scattermap", lon, lat });
  const data = [...rowTraces(view, state, place), ...outlineTraces(view, list, state, place)];
  // At zoom 0 the world is 512 pixels wide, and Mercator's projection stretches latitudes.
  const lat = Math.min(Math.max(middle(state.box[1]), -85), 85);
  const degrees = Math.max(span(state.box[0]) / width, span(state.box[1]) / Math.cos((lat * Math.PI) / 180) / height);
  const zoom = Math.min(Math.max(Math.log2(360 / 512 / degrees), 0), 19);
  const map = { style: "carto-positron", center: { lon: middle(state.box[0]), lat }, zoom };
  return { data, layout: { map, margin: { l: 0, r: 0, t: 0, b: 0 } }, buttons: ["zoomInMap", "zoomOutMap"] };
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
    marker.size *= 0.75; // Plotly draws 3-D markers larger
    if (marker.opacity > 0.5) marker.opacity = 1; // translucent markers are drawn twice, which is slow
  }
  const longest = Math.max(...state.box.map(span));
  const scene = { aspectmode: "manual", aspectratio: {}, dragmode: "turntable" };
  ["x", "y", "z"].forEach((letter, axis) => {
    const origin = origins[axis].toLocaleString("en", { maximumSignificantDigits: 12 });
    const name = origins[axis] ? `${view.names[axis]} from ${origin}` : view.names[axis];
    const range = moved(state.box[axis], axis);
    const title = { text: escapeMarkup(name) };
    scene[`${letter}axis`] = { title, range, zeroline: false, showspikes: false, nticks: 6 };
    scene.aspectratio[letter] = view.isToScale ? 1.6 * Math.max(span(state.box[axis]) / longest, 0.05) : 1;
  });
  const distance = state.isNarrow ? 1.75 : 1.1;
  scene.camera = { eye: { x: -0.8 * distance, y: -1.6 * distance, z: distance }, center: { x: 0, y: 0, z: -0.15 } };
  scene.annotations = shownTags(view, state).map((tag) => {
    const [x, y, z] = tag.at.map((value, axis) => value - origins[axis]);
    return { ...tagLayout(tag), ...PIN, x, y, z };
  });
  return { data, layout: { scene, margin: { l: 0, r: 0, t: 0, b: 0 } }, buttons: ["tableRotation", "pan3d", "zoom3d"] };
}
