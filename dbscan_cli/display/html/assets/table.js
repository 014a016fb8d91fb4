// Makes a list sortable, filterable and selectable.

const PAGE_SIZE = 200;

class Table {
  /**
   * `onChoose` is called with the entry that the reader picks. Without it, entries cannot be picked.
   * `countMatches` returns how many of the rows behind an entry have some words.
   */
  constructor(card, onChoose, countMatches = () => 0) {
    Object.assign(this, { card, onChoose, countMatches });
    [this.scroller, this.body, this.filter, this.more] = [".scroller", "tbody", "input", ".more"].map((selector) =>
      card.querySelector(selector),
    );
    this.filter.oninput = () => this.restart();
    this.more.onclick = () => {
      this.shown += PAGE_SIZE;
      this.fill();
      this.body.rows[this.shown - PAGE_SIZE].focus();
    };
    new ResizeObserver(() => fitColumns(card)).observe(this.scroller);
  }

  /** Takes over the card's headings and rows, which `list` describes. */
  load(list) {
    Object.assign(this, { list, chosen: list.chosen, rows: [...this.body.rows] });
    this.order = this.rows.map((_, entry) => entry);
    this.texts = this.rows.map((_, entry) => folded(list.columns.map(({ cells }) => cells[entry]).join(" ")));
    this.headers = [...this.card.querySelectorAll("th")];
    this.headers.forEach((header, place) => {
      header.replaceChildren(element("button", { onclick: () => this.sortBy(place) }, header.textContent));
    });
    if (this.onChoose) this.rows.forEach((row, entry) => this.listen(row, () => this.onChoose(entry)));
    this.restart();
    return this;
  }

  /** Tab stops at one row only, and the arrow keys move between rows. Other keys are left to the browser. */
  listen(row, choose) {
    row.tabIndex = -1;
    row.onclick = choose;
    row.onkeydown = (event) => {
      if (event.key === "Enter" || event.key === " ") choose();
      else if (event.key === "ArrowDown") row.nextElementSibling?.focus();
      else if (event.key === "ArrowUp") row.previousElementSibling?.focus();
      else return;
      event.preventDefault();
    };
    row.onfocus = () => this.setTabStop(row);
  }

  setTabStop(row) {
    if (this.tabStop) this.tabStop.tabIndex = -1;
    this.tabStop = row?.onclick ? Object.assign(row, { tabIndex: 0 }) : null;
  }

  /** Sorts by a column: amounts descending and the rest ascending. A second click reverses the order. */
  sortBy(place) {
    const { keys, cells } = this.list.columns[place];
    const before = this.headers[place].ariaSort;
    const descends = before ? before === "ascending" : Boolean(keys) && place > 0;
    const collator = new Intl.Collator(undefined, { numeric: true });
    const key = (entry) => keys[entry] ?? Number.MAX_VALUE; // JSON has null for infinity
    const compare = keys ? (a, b) => key(a) - key(b) : (a, b) => collator.compare(cells[a], cells[b]);
    const isEmpty = (entry) => cells[entry] === "";
    this.order.sort((a, b) => isEmpty(a) - isEmpty(b) || (descends ? compare(b, a) : compare(a, b)));
    for (const header of this.headers) header.removeAttribute("aria-sort");
    this.headers[place].ariaSort = descends ? "descending" : "ascending";
    this.restart();
  }

  restart() {
    this.shown = PAGE_SIZE;
    this.scroller.scrollTop = 0;
    this.fill();
  }

  /** Marks an entry as chosen, or none for -1, and scrolls the list to it. */
  mark(entry) {
    this.rows[this.chosen]?.removeAttribute("aria-current");
    const row = this.rows[(this.chosen = entry)];
    if (!row) return;
    row.ariaCurrent = "true";
    if (!row.isConnected) {
      this.filter.value = "";
      this.shown = Math.max(this.shown, this.order.indexOf(entry) + 1);
      this.fill();
    }
    const { scrollTop, clientHeight } = this.scroller;
    const isInView = row.offsetTop >= scrollTop + this.body.offsetTop && row.offsetTop < scrollTop + clientHeight - 30;
    if (!isInView) this.scroller.scrollTop = row.offsetTop - clientHeight / 2;
  }

  fill() {
    const entries = this.matching();
    this.body.replaceChildren(...entries.slice(0, this.shown).map((entry) => this.rows[entry]));
    this.setTabStop(this.body.rows[0]);
    this.more.hidden = this.shown >= entries.length;
    this.more.textContent = `Show more (${withCommas(entries.length - this.shown)} left)`;
    const wanted = this.filter.value.trim();
    const count = `${withCommas(entries.length)} of ${withCommas(this.rows.length)}`;
    const found = entries.length ? `Filtered by “${wanted}”: ${count}.` : `Nothing here matches “${wanted}”.`;
    this.card.querySelector(".found").textContent = wanted && found;
    fitColumns(this.card);
  }

  /** Returns the entries that have all the filter's words. Unless the reader has sorted, the best come first. */
  matching() {
    const words = wordsOf(this.filter.value);
    if (!words.length) return this.order;
    const scores = this.texts.map((text, entry) => {
      const isInLine = words.every((word) => text.includes(word));
      return this.countMatches(entry, words) + (isInLine ? 1e9 : 0);
    });
    const entries = this.order.filter((entry) => scores[entry]);
    return this.card.querySelector("[aria-sort]") ? entries : entries.sort((a, b) => scores[b] - scores[a]);
  }
}
