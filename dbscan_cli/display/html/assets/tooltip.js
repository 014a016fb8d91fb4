// The tooltip with a row's cells.

const LONGEST_TIP = 300; // characters of a cell
const pointer = { x: 0, y: 0 };
for (const type of ["pointermove", "pointerdown"]) {
  addEventListener(type, (event) => Object.assign(pointer, { x: event.clientX, y: event.clientY }), true);
}
addEventListener("scroll", hideTooltip, true);

function showTooltip(view, layer, row) {
  const isNoise = layer.numbers[row] < 0;
  const hasCells = row < view.rows.length; // rows that --only leaves out come last, and have none
  const role = hasCells && layer.roles && !isNoise ? `, ${view.roles[layer.roles[row]]}` : "";
  const cut = (text) => (text.length > LONGEST_TIP ? `${text.slice(0, LONGEST_TIP)}...` : text);
  const cells = hasCells ? view.columns.map((name, column) => [name, cut(view.cells[column][row])]) : [];
  if (hasCells) cells.unshift(["row", withCommas(view.rows[row])]);
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(
    swatch(colourOf(view, layer.numbers[row])),
    element("strong", {}, isNoise ? "Noise" : `${capitalised(view.noun)} ${layer.numbers[row]}${role}`),
    element("p", {}, view.counts[row] > 1 ? `One of ${withCommas(view.counts[row])} rows at this position` : ""),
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
