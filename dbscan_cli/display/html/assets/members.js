// Searches the rows of a cluster, and lists the most typical.

const MAX_MEMBERS = 100;

class Members {
  /** `onChoose` is called with the dot of the row that the reader picks. */
  constructor(view, onChoose) {
    Object.assign(this, { view, card: byId("members"), foldedCells: [] });
    this.byCluster = new Map(view.layers[0].numbers.map((number) => [number, []]));
    for (const dot of view.typical) this.byCluster.get(view.layers[0].numbers[dot]).push(dot);
    this.table = new Table(this.card, (entry) => {
      this.table.mark(entry);
      onChoose(this.dots[entry]);
    });
  }

  /** Returns a cluster's dots whose cells have all the words. A number must match whole, or most rows would match. */
  matching(number, words) {
    return this.byCluster.get(number).filter((dot) => {
      const cells = (this.foldedCells[dot] ??= this.view.cells.map((own) => folded(own[dot])));
      return words.every((word) => cells.some((cell) => (isNaN(cell) ? cell.includes(word) : cell === word)));
    });
  }

  /** Lists a cluster's rows: those that have the words of `filter`, if any do. */
  show(number, filter) {
    const { view, card } = this;
    card.hidden = !this.byCluster.get(number)?.length; // --only may leave it no rows
    if (card.hidden) return;
    const found = filter.trim() ? this.matching(number, wordsOf(filter)) : [];
    const all = found.length ? found : this.byCluster.get(number);
    const dots = (this.dots = all.slice(0, MAX_MEMBERS));
    const columns = ["row", ...view.columns].map((name, place) => {
      const cells = dots.map((dot) => (place ? view.cells[place - 1][dot] : `${view.rows[dot]}`));
      const keys = cells.some(isNaN) ? null : cells.map(Number);
      return { name, cells, keys, className: keys ? "number" : "text" };
    });
    const line = (tag, text) =>
      element("tr", {}, ...columns.map((own) => element(tag, { className: own.className }, text(own))));
    card.querySelector("thead").replaceChildren(line("th", ({ name }) => name));
    this.table.body.replaceChildren(...dots.map((_, entry) => line("td", ({ cells }) => cells[entry])));
    card.querySelector("h2").textContent = `Typical rows of ${view.noun} ${number}`;
    this.table.load({ columns });
    const filtered = found.length ? ` with “${filter.trim()}”` : "";
    card.querySelector(".found").textContent = `Showing ${dots.length} of ${withCommas(all.length)}${filtered}.`;
  }
}
