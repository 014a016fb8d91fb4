// The sortable list of clusters or runs.

const PAGE_SIZE = 200;

class Table {
  /** `onChoose` is called with the entry that the reader picks. Without it, entries cannot be picked. */
  constructor(list, onChoose) {
    this.list = list;
    this.onChoose = onChoose;
    this.order = list.columns[0].cells.map((_, entry) => entry);
    this.shown = PAGE_SIZE;
    this.chosen = list.chosen;
    byId("list-title").textContent = list.title;
    byId("list-note").textContent = `${list.note} ${list.hint ?? ""}`.trim();
    this.headers = list.columns.map((column, place) => {
      const button = element("button", { onclick: () => this.sortBy(place) }, column.name);
      return element("th", { className: column.keys ? "number" : "" }, button);
    });
    byId("list").querySelector("thead").append(element("tr", {}, ...this.headers));
    byId("more").onclick = () => {
      this.shown += PAGE_SIZE;
      this.fill();
    };
    byId("list").hidden = false;
    this.fill();
  }

  /** Sorts by a column: amounts descending and the rest ascending. A second click reverses the order. */
  sortBy(place) {
    const { keys, cells } = this.list.columns[place];
    const before = this.headers[place].ariaSort;
    const descends = before ? before === "ascending" : Boolean(keys) && place > 0;
    const collator = new Intl.Collator(undefined, { numeric: true });
    const compare = keys ? (a, b) => keys[a] - keys[b] : (a, b) => collator.compare(cells[a], cells[b]);
    const isEmpty = (entry) => cells[entry] === "";
    this.order.sort((a, b) => isEmpty(a) - isEmpty(b) || (descends ? compare(b, a) : compare(a, b)));
    for (const header of this.headers) header.removeAttribute("aria-sort");
    this.headers[place].ariaSort = descends ? "descending" : "ascending";
    this.fill();
  }

  mark(entry) {
    this.chosen = entry;
    for (const [own, row] of this.rows) row.ariaCurrent = own === entry ? "true" : null;
  }

  fill() {
    this.rows = new Map(this.order.slice(0, this.shown).map((entry) => [entry, this.row(entry)]));
    byId("list").querySelector("tbody").replaceChildren(...this.rows.values());
    byId("more").hidden = this.shown >= this.order.length;
    this.mark(this.chosen);
  }

  row(entry) {
    const { columns, colours, layers } = this.list;
    const cells = columns.map(({ keys, cells }) => element("td", { className: keys ? "number" : "" }, cells[entry]));
    if (colours) cells[0].prepend(swatch(colours[entry]));
    const row = element("tr", {}, ...cells);
    if (this.onChoose && layers?.[entry] !== null) {
      row.tabIndex = 0;
      row.onclick = () => {
        this.mark(entry);
        this.onChoose(entry);
      };
      row.onkeydown = (event) => event.key === "Enter" && row.click();
    }
    return row;
  }
}
