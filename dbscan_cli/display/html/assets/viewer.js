// The plot of the rows, and its controls.

const BASE_MAP_PATIENCE = 15000; // milliseconds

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
    // Its share of the whole view, along the axis where that is greatest. A single place still gets some room.
    const share = Math.max(...ranges.map((range, axis) => span(range) / span(this.view.box[axis]))) || 0.01;
    const box = ranges.map((range, axis) => {
      const reach = 0.6 * Math.max(span(range), 0.3 * share * span(this.view.box[axis]));
      return [middle(range) - reach, middle(range) + reach];
    });
    return this.update({ cluster: { number: this.list.numbers[entry] }, box, moves: this.state.moves + 1 });
  }

  /** Changes the state and redraws, after any drawing that is under way. */
  update(changes = {}) {
    Object.assign(this.state, changes);
    this.drawing = this.drawing.then(() => this.draw()).catch((error) => this.recover(error));
    return this.drawing;
  }

  async draw() {
    const { view, list, state, plot } = this;
    hideTooltip();
    state.isNarrow = plot.clientWidth < 500;
    const inSpace = view.axes.length === 3 && !state.fromAbove;
    this.showControls(inSpace);
    let makeFigure = planeFigure;
    if (inSpace) makeFigure = spaceFigure;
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
    await (state.baseMap ? Promise.race([drawn, failureAfter(BASE_MAP_PATIENCE)]) : drawn);
    if (isNew) this.listen();
    if (state.baseMap) byId("view-problem").textContent = "";
  }

  listen() {
    const show = ({ points }) => showTooltip(this.view, this.view.layers[this.state.layer], points[0].customdata);
    this.plot.on("plotly_hover", show);
    this.plot.on("plotly_click", show); // a finger cannot hover
    this.plot.on("plotly_unhover", hideTooltip);
    this.plot.on("plotly_relayouting", hideTooltip);
  }

  showControls(inSpace) {
    const { view, list, state } = this;
    const layer = view.layers[state.layer];
    const isOffered = {
      noise: layer.shades.includes(-1),
      outlines: Boolean(list?.outlines) && !inSpace,
      fromAbove: view.axes.length === 3 && view.hasOwnPlane,
      baseMap: view.isOnEarth,
    };
    for (const [id, offered] of Object.entries(isOffered)) byId(id).parentElement.hidden = !offered;
    let title = state.cluster ? `Cluster ${state.cluster.number}` : "All clusters";
    if (list?.layers) title = layer.title;
    byId("view-title").textContent = title;
  }

  /** Goes back to the plain map if the base map failed. Anything else is a fault to report. */
  recover(error) {
    if (this.makeFigure !== baseMapFigure) return reportError(error);
    byId("view-problem").textContent = "The base map could not be loaded. It needs an internet connection.";
    byId("baseMap").checked = this.state.baseMap = false;
    return this.draw();
  }
}

function failureAfter(milliseconds) {
  return new Promise((_, reject) => setTimeout(reject, milliseconds, new Error("No answer")));
}
