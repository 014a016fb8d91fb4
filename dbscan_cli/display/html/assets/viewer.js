// The scatter plot of the rows, its controls, and the tooltip with a row's cells.

const BASE_MAP_TIMEOUT = 15000; // milliseconds

class Viewer {
  /** `onSelect` is called with the number of a cluster that the reader clicks, and the dot if it was one. */
  constructor({ view, list, oddest }, onSelect) {
    Object.assign(this, { view, list, onSelect, plot: byId("plot"), drawing: Promise.resolve() });
    const oddDots = oddest?.dots ?? [];
    this.state = { layer: list?.chosen ?? 0, cluster: null, dot: null, oddDots, box: view.box, camera: null };
    for (const id of ["noise", "outlines", "fromAbove", "baseMap"]) {
      byId(id).checked = this.state[id] = byId(id).defaultChecked; // a reload must not bring the base map back
      byId(id).onchange = () => this.update({ [id]: byId(id).checked });
    }
    byId("view-note").textContent = view.note;
    byId("viewer").hidden = false;
    this.plot.onpointerleave = (event) => event.pointerType === "mouse" && hideTooltip();
    listenToKeys(this.plot, (move) => this.move(move));
    listenToTouches(this.plot, (move) => this.move(move));
  }

  /** Zooms to a range along each axis, and changes the state. */
  zoomTo(ranges, changes) {
    // Spans are compared as they are if the plot is to scale, and otherwise as shares of the first view.
    const full = this.view.box.map(span);
    const units = this.view.isToScale ? full.map(() => Math.max(...full)) : full;
    const share = Math.max(...ranges.map((range, axis) => span(range) / units[axis])) || 0.01; // 1% for a point
    const box = ranges.map((range, axis) => {
      const reach = 0.75 * Math.max(span(range), 0.3 * share * units[axis]);
      return [middle(range) - reach, middle(range) + reach];
    });
    return this.update({ ...changes, box });
  }

  /** Marks one row, in the first view widened to include it, since an outlier is seen against the other rows. */
  showDot(dot) {
    const box = this.view.box.map(([low, high], axis) => {
      const at = this.view.axes[axis][dot];
      const margin = 0.05 * (Math.max(high, at) - Math.min(low, at));
      return [Math.min(low, at - margin), Math.max(high, at + margin)];
    });
    return this.update({ cluster: null, dot, box });
  }

  /** Pans and zooms. In 3-D it turns the camera instead of panning. */
  move({ zoom = 1, across = 0, up = 0 }) {
    if (this.makeFigure === figure3d) {
      const camera = this.state.camera ?? this.plot.layout.scene.camera;
      const { x, y, z } = camera.eye;
      const [angle, radius] = [Math.atan2(y, x) + 2 * across, Math.hypot(x, y) / zoom];
      const eye = { x: radius * Math.cos(angle), y: radius * Math.sin(angle), z: z / zoom + 2 * up * radius };
      return this.update({ camera: { ...camera, eye } });
    }
    const box = this.state.box.map((range, axis) => {
      const centre = middle(range) + span(range) * [across, up, 0][axis];
      return axis < 2 ? [centre - span(range) / 2 / zoom, centre + span(range) / 2 / zoom] : range;
    });
    return this.update({ box });
  }

  /** Changes the state and redraws, after any redraw in progress. */
  update(changes = {}) {
    this.drawing = this.drawing.then(() => this.draw(changes)).catch((error) => this.recover(error));
    return this.drawing;
  }

  async draw(changes) {
    const { view, list, plot } = this;
    const state = Object.assign(this.state, changes);
    if (changes?.box) hideTooltip();
    state.isNarrow = plot.clientWidth < 500;
    const is3d = view.axes.length === 3 && !state.fromAbove;
    this.showControls(is3d);
    let makeFigure = planeFigure;
    if (is3d) makeFigure = figure3d;
    else if (state.baseMap) makeFigure = baseMapFigure;
    const isNew = makeFigure !== this.makeFigure;
    if (isNew) Plotly.purge(plot);
    this.makeFigure = makeFigure;

    const { data, layout } = makeFigure(view, list, state, plot.getBoundingClientRect());
    const config = plotConfig([], { scrollZoom: true, doubleClick: false });
    const drawn = Plotly.react(plot, data, { ...LAYOUT, hovermode: "closest", ...layout }, config);
    await (state.baseMap ? Promise.race([drawn, rejectAfter(BASE_MAP_TIMEOUT)]) : drawn);
    if (isNew) this.listen();
    if (state.baseMap) byId("view-problem").textContent = "";
    await this.drawOverlay();
  }

  /** Notes the ranges that Plotly shows, which it widens to keep the scale, and draws what depends on them. */
  async drawOverlay() {
    const { view, state, plot } = this;
    if (this.makeFigure !== planeFigure) return;
    state.box = [[...plot.layout.xaxis.range], [...plot.layout.yaxis.range], ...state.box.slice(2)];
    await Plotly.relayout(plot, overlay(view, state, plot.querySelector(".nsewdrag").getBoundingClientRect()));
  }

  listen() {
    const { view, state, plot } = this;
    const show = ({ points }) => showTooltip(view, view.layers[state.layer], points[0].customdata);
    plot.on("plotly_hover", show);
    plot.on("plotly_click", (event) => {
      show(event); // touch screens have no hover
      const dot = event.points[0].customdata;
      const number = view.layers[state.layer].numbers[dot];
      if (number !== (state.cluster ?? -1) || state.oddDots.includes(dot)) this.onSelect(number, dot);
    });
    plot.on("plotly_clickannotation", ({ annotation }) => this.onSelect(Number(annotation.name)));
    plot.on("plotly_unhover", hideTooltip);
    plot.on("plotly_relayouting", hideTooltip);
    plot.on("plotly_relayout", (changes) => {
      state.camera = changes["scene.camera"] ?? state.camera;
      const corners = changes["map._derived"]?.coordinates; // clockwise from the top left
      if (corners) state.box = [[corners[0][0], corners[2][0]], [corners[2][1], corners[0][1]]];
      if (!changes.shapes) this.drawing = this.drawing.then(() => this.drawOverlay());
    });
  }

  showControls(is3d) {
    const { view, list, state } = this;
    const layer = view.layers[state.layer];
    const isOffered = {
      noise: layer.colourIndices.includes(-1),
      outlines: Boolean(list?.outlines) && !is3d,
      fromAbove: view.axes.length === 3 && view.hasOwnPlane,
      baseMap: Boolean(view.atlas),
    };
    for (const [id, offered] of Object.entries(isOffered)) byId(id).parentElement.hidden = !offered;
    let title = state.cluster === null ? "All clusters" : `Cluster ${state.cluster}`;
    if (state.dot !== null) title = `Row ${view.rows[state.dot].toLocaleString("en")}`;
    byId("view-title").textContent = list?.commands ? layer.title : title;
    byId("view-command").textContent = list?.commands?.[state.layer] ?? "";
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
