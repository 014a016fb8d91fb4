// The scatter plot of the rows, its controls, and the tooltip with a row's cells.

const BASE_MAP_TIMEOUT = 15000; // milliseconds

class Viewer {
  constructor(view, list) {
    this.view = view;
    this.list = list;
    this.plot = byId("plot");
    this.drawing = Promise.resolve();
    // Plotly keeps the reader's own pan and zoom until `moves` changes.
    this.state = { layer: list?.layers?.[list.chosen] ?? 0, cluster: null, box: view.box, moves: 0 };
    for (const id of ["noise", "outlines", "fromAbove", "baseMap"]) {
      byId(id).checked = this.state[id] = byId(id).defaultChecked; // a reload must not bring the base map back
      byId(id).onchange = () => this.update({ [id]: byId(id).checked });
    }
    byId("view-note").textContent = view.note;
    byId("viewer").hidden = false;
    this.plot.onpointerleave = (event) => event.pointerType === "mouse" && hideTooltip();
  }

  showAll() {
    return this.update({ cluster: null, box: this.view.box, moves: this.state.moves + 1 });
  }

  /** Zooms to an entry of the list of clusters. */
  showCluster(entry) {
    const ranges = this.list.boxes[entry];
    // The cluster's largest share of the full view along any axis. A cluster at a single point gets 1%.
    const share = Math.max(...ranges.map((range, axis) => span(range) / span(this.view.box[axis]))) || 0.01;
    const box = ranges.map((range, axis) => {
      const reach = 0.6 * Math.max(span(range), 0.3 * share * span(this.view.box[axis]));
      return [middle(range) - reach, middle(range) + reach];
    });
    return this.update({ cluster: { number: this.list.numbers[entry] }, box, moves: this.state.moves + 1 });
  }

  /** Changes the state and redraws, after any redraw in progress. */
  update(changes = {}) {
    Object.assign(this.state, changes);
    this.drawing = this.drawing.then(() => this.draw()).catch((error) => this.recover(error));
    return this.drawing;
  }

  async draw() {
    const { view, list, state, plot } = this;
    hideTooltip();
    state.isNarrow = plot.clientWidth < 500;
    const is3d = view.axes.length === 3 && !state.fromAbove;
    this.showControls(is3d);
    let makeFigure = planeFigure;
    if (is3d) makeFigure = figure3d;
    else if (state.baseMap) makeFigure = baseMapFigure;
    const isNew = makeFigure !== this.makeFigure;
    if (isNew && this.makeFigure === planeFigure && state.baseMap) {
      state.box = [plot.layout.xaxis.range, plot.layout.yaxis.range];
    }
    if (isNew) Plotly.purge(plot);
    this.makeFigure = makeFigure;

    const { data, layout, buttons } = makeFigure(view, list, state, plot.getBoundingClientRect());
    const config = plotConfig(buttons, { scrollZoom: true, displayModeBar: true, doubleClick: false });
    const shared = { ...LAYOUT, hovermode: "closest", uirevision: `${state.moves}` };
    const drawn = Plotly.react(plot, data, { ...shared, ...layout }, config);
    await (state.baseMap ? Promise.race([drawn, rejectAfter(BASE_MAP_TIMEOUT)]) : drawn);
    if (isNew) this.listen();
    if (state.baseMap) byId("view-problem").textContent = "";
  }

  listen() {
    const show = ({ points }) => showTooltip(this.view, this.view.layers[this.state.layer], points[0].customdata);
    this.plot.on("plotly_hover", show);
    this.plot.on("plotly_click", show); // touch screens have no hover
    this.plot.on("plotly_unhover", hideTooltip);
    this.plot.on("plotly_relayouting", hideTooltip);
  }

  showControls(is3d) {
    const { view, list, state } = this;
    const layer = view.layers[state.layer];
    const isOffered = {
      noise: layer.colourIndices.includes(-1),
      outlines: Boolean(list?.outlines) && !is3d,
      fromAbove: view.axes.length === 3 && view.hasOwnPlane,
      baseMap: view.isOnEarth,
    };
    for (const [id, offered] of Object.entries(isOffered)) byId(id).parentElement.hidden = !offered;
    let title = state.cluster ? `Cluster ${state.cluster.number}` : "All clusters";
    if (list?.layers) title = layer.title;
    byId("view-title").textContent = title;
  }

  /** Goes back to the plain map if the base map failed. Any other error is reported as a bug. */
  recover(error) {
    if (this.makeFigure !== baseMapFigure) return reportError(error);
    byId("view-problem").textContent = "The base map could not be loaded. It needs an internet connection.";
    byId("baseMap").checked = this.state.baseMap = false;
    return this.draw();
  }
}

function rejectAfter(milliseconds) {
  return new Promise((_, reject) => setTimeout(reject, milliseconds, new Error("No answer")));
}

const pointer = { x: 0, y: 0 };
for (const type of ["pointermove", "pointerdown"]) {
  addEventListener(type, (event) => Object.assign(pointer, { x: event.clientX, y: event.clientY }), true);
}
addEventListener("scroll", hideTooltip, true);

function showTooltip(view, layer, row) {
  const isNoise = layer.colourIndices[row] < 0;
  const hasCells = row < view.rows.length; // rows that --only leaves out come last, and have none
  const role = hasCells && layer.roles && !isNoise ? `, ${view.roles[layer.roles[row]]}` : "";
  const cells = hasCells ? view.columns.map((name, column) => [name, view.cells[column][row]]) : [];
  if (hasCells) cells.unshift(["row", view.rows[row].toLocaleString("en")]);
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(
    swatch(isNoise ? view.noiseColour : view.colours[layer.colourIndices[row]]),
    element("strong", {}, isNoise ? "Noise" : `Cluster ${layer.numbers[row]}${role}`),
    element("dl", {}, ...definitions(cells)),
    element("p", { className: "note" }, view.columnsLeftOut ? `Columns not shown: ${view.columnsLeftOut}` : ""),
  );
  tooltip.hidden = false;
  tooltip.style.left = `${beside(pointer.x, tooltip.offsetWidth, innerWidth)}px`;
  tooltip.style.top = `${beside(pointer.y, tooltip.offsetHeight, innerHeight)}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}

/** Returns the tooltip's position along one axis: after the pointer if it fits there, otherwise before it. */
function beside(at, size, room) {
  const gap = 14;
  return at + gap + size < room ? at + gap : Math.max(at - gap - size, 4);
}
