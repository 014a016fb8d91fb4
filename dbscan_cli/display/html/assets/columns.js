// Fits a list to the width of its card, so that no cell is cut.

const sum = (values) => values.reduce((total, value) => total + value, 0);

/** Gives wide text a line of its own, pins the number and the name, and lets the other columns scroll by pages. */
function fitColumns(card) {
  const [scroller, table, next] = [".scroller", "table", ".sideways"].map((selector) => card.querySelector(selector));
  const { clientWidth: width, scrollLeft } = scroller;
  if (!width) return;
  for (const cell of table.querySelectorAll(".line, .pinned, .turn")) cell.classList.remove("line", "pinned", "turn");
  table.style.gridTemplateColumns = `repeat(${table.rows[0].cells.length}, min-content)`;
  const columns = [...table.rows[0].cells].map((header, place) => {
    return { header, place, width: Math.ceil(header.getBoundingClientRect().width), isText: header.matches(".text") };
  });
  const lines = columns.slice(1).filter((own) => own.isText && own.width > (width - columns[0].width) / 2);
  const others = columns.filter((own) => !lines.includes(own));
  const pinned = others.splice(0, others[1] === columns[1] && columns[1]?.isText ? 2 : 1);
  const room = width - sum(pinned.map((own) => own.width));
  const pages = pagesOf(others, room);
  const widths = [...pinned.map((own) => own.width), ...(pages.length ? others.map((own) => own.width) : [room])];
  table.style.gridTemplateColumns = widths.map((own) => `${own}px`).join(" ");
  table.classList.toggle("beside", !pages.length);
  for (const { cells } of table.rows) {
    for (const { place } of pinned) cells[place].classList.add("pinned");
    for (const [{ place }] of pages) cells[place].classList.add("turn");
    for (const { place, header } of lines) {
      cells[place].classList.add("line");
      cells[place].dataset.name = lines.length > 1 ? header.textContent : "";
    }
  }
  card.style.cssText = `--width: ${width}px; --first: ${widths[0]}px; --pinned: ${width - room}px`;
  scroller.scrollLeft = scrollLeft;
  next.hidden = pages.length < 2;
  next.onclick = () => (scroller.scrollLeft = room * ((Math.round(scroller.scrollLeft / room) + 1) % pages.length));
}

/** Divides columns into pages, and widens them so that each page fills the room. */
function pagesOf(columns, room) {
  const spare = (page) => room - sum(page.map((own) => own.width));
  const pages = [];
  for (const column of columns) {
    if (!pages.length || spare(pages.at(-1)) < column.width) pages.push([]);
    pages.at(-1).push(column);
  }
  for (const page of pages) {
    const extra = Math.max(spare(page), 0) / page.length;
    for (const column of page) column.width += extra;
  }
  return pages;
}
