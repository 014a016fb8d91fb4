// Shows a row's cells beside the pointer.

const pointer = { x: 0, y: 0 };
for (const type of ["pointermove", "pointerdown"]) {
  addEventListener(type, (event) => Object.assign(pointer, { x: event.clientX, y: event.clientY }), true);
}
addEventListener("scroll", hideTooltip, true);

function showTooltip(view, layer, row) {
  const isNoise = layer.shades[row] < 0;
  const hasCells = row < view.rows.length; // rows that --only leaves out come last, and have none
  const role = hasCells && layer.roles && !isNoise ? `, ${view.roles[layer.roles[row]]}` : "";
  const cells = hasCells ? view.columns.map((name, column) => [name, view.cells[column][row]]) : [];
  if (hasCells) cells.unshift(["row", view.rows[row].toLocaleString("en")]);
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(
    swatch(isNoise ? view.noiseColour : view.colours[layer.shades[row]]),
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

/** Returns where a box starts: after the pointer if there is room, and else before it. */
function beside(at, size, room) {
  const gap = 14;
  return at + gap + size < room ? at + gap : Math.max(at - gap - size, 4);
}
