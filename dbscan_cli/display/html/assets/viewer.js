// The scatter plot of the rows, and its controls.

const BASE_MAP_TIMEOUT = 15000; // milliseconds
const NEAREST_EYE = 0.05;
const FARTHEST_EYE = 8; // from the centre of a 3-D plot, whose sides are about 1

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
    // In 3-D, Plotly reports a click in every frame while a button is down, so a redraw would cause the next click.
    listenToStillClicks(
      this.plot,
      () => this.makeFigure === figure3d && this.pick(this.hovered),
      () => Object.assign(this, { hovered: undefined, isRedrawn: false }),
    );
  }

  pick(dot) {
    const { view, state } = this;
    if (dot === undefined) return;
    showTooltip(view, view.layers[state.layer], dot); // touch screens have no hover
    const number = view.layers[state.layer].numbers[dot];
    if (number !== (state.cluster ?? -1) || state.oddDots.includes(dot)) this.onSelect(number, dot);
  }

  /** Pans and zooms. In 3-D it turns the camera instead of panning. */
  move({ zoom = 1, across = 0, up = 0 }) {
    if (this.makeFigure === figure3d) {
      const camera = this.state.camera ?? this.plot.layout.scene.camera;
      const { x, y, z } = camera.eye;
      const distance = Math.hypot(x, y, z);
      const scale = clamp(distance / zoom, NEAREST_EYE, FARTHEST_EYE) / distance;
      const [angle, radius] = [Math.atan2(y, x) + 2 * across, Math.hypot(x, y) * scale];
      const eye = { x: radius * Math.cos(angle), y: radius * Math.sin(angle), z: z * scale + 2 * up * radius };
      return this.update({ camera: { ...camera, eye } });
    }
    const box = this.shownBox().map((range, axis) => {
      return axis < 2 ? around(middle(range) + span(range) * [across, up][axis], span(range) / 2 / zoom) : range;
    });
    return this.update({ box });
  }

  /** Returns the ranges that Plotly shows. It widens the state's box to keep the scale. */
  shownBox() {
    if (this.makeFigure !== planeFigure) return this.state.box;
    const { xaxis, yaxis } = this.plot.layout;
    return [[...xaxis.range], [...yaxis.range], ...this.state.box.slice(2)];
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
    state.box = limitedBox(view, state.box);
    state.isNarrow = plot.clientWidth < 500;
    const is3d = view.axes.length === 3 && !state.fromAbove;
    this.showControls(is3d);
    let makeFigure = planeFigure;
    if (is3d) makeFigure = figure3d;
    else if (state.baseMap) makeFigure = baseMapFigure;
    const isNew = makeFigure !== this.makeFigure;
    if (isNew) Plotly.purge(plot);
    Object.assign(this, { makeFigure, isRedrawn: true });

    const { data, layout } = makeFigure(view, list, state, plot.getBoundingClientRect());
    const config = plotConfig([], { scrollZoom: true, doubleClick: false });
    const drawn = Plotly.react(plot, data, { ...LAYOUT, hovermode: "closest", ...layout }, config);
    await (state.baseMap ? Promise.race([drawn, rejectAfter(BASE_MAP_TIMEOUT)]) : drawn);
    if (isNew) this.listen();
    if (state.baseMap) byId("view-problem").textContent = "";
    await this.drawOverlay();
  }

  async drawOverlay() {
    const { view, state, plot } = this;
    if (this.makeFigure !== planeFigure) return;
    const size = plot.querySelector(".nsewdrag").getBoundingClientRect();
    await Plotly.relayout(plot, overlay(view, { ...state, box: this.shownBox() }, size));
  }

  listen() {
    const { view, state, plot } = this;
    plot.on("plotly_hover", ({ points }) => {
      // In 3-D, Plotly repeats the last hover after a redraw, when its place in the traces means another row.
      if (this.makeFigure === figure3d && this.isRedrawn) return;
      this.hovered = points[0].customdata;
      showTooltip(view, view.layers[state.layer], this.hovered);
    });
    plot.on("plotly_click", ({ points }) => {
      this.hovered = points[0].customdata;
      if (this.makeFigure !== figure3d) this.pick(this.hovered);
    });
    plot.on("plotly_clickannotation", ({ annotation }) => this.onSelect(Number(annotation.name)));
    plot.on("plotly_unhover", hideTooltip);
    plot.on("plotly_relayouting", hideTooltip);
    plot.on("plotly_relayout", (changes) => {
      if (changes.shapes) return; // from `drawOverlay`
      state.camera = changes["scene.camera"] ?? state.camera;
      const corners = changes["map._derived"]?.coordinates; // clockwise from the top left
      if (corners) state.box = [[corners[0][0], corners[2][0]], [corners[2][1], corners[0][1]]];
      if (Object.keys(changes).some((key) => key.includes("axis.range"))) state.box = this.shownBox();
      const isWithinLimits = limitedBox(view, state.box).every((range, axis) => range === state.box[axis]);
      if (!corners && (changes.autosize || !isWithinLimits)) this.update();
      else this.drawing = this.drawing.then(() => this.drawOverlay());
    });
  }

  showControls(is3d) {
    const { view, list, state } = this;
    const layer = view.layers[state.layer];
    const isOffered = {
      noise: layer.numbers.includes(-1),
      outlines: Boolean(list?.outlines) && !is3d,
      fromAbove: view.axes.length === 3 && view.hasOwnPlane,
      baseMap: Boolean(view.atlas),
    };
    for (const [id, offered] of Object.entries(isOffered)) byId(id).parentElement.hidden = !offered;
    let title = state.cluster === null ? `All ${view.noun}s` : `${capitalised(view.noun)} ${state.cluster}`;
    if (state.dot !== null) title = `Row ${withCommas(view.rows[state.dot])}`;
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
