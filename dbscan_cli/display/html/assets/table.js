// Makes a list that document.py wrote sortable, filterable and selectable.

const PAGE_SIZE = 200;

class Table {
  /** `onChoose` is called with the entry that the reader picks. Without it, entries cannot be picked. */
  constructor(card, list, onChoose) {
    Object.assign(this, { card, list, shown: PAGE_SIZE, chosen: list.chosen });
    [this.scroller, this.body, this.filter, this.more] = [".scroller", "tbody", "input", ".more"].map((selector) =>
      card.querySelector(selector),
    );
    this.rows = [...this.body.rows];
    this.order = this.rows.map((_, entry) => entry);
    this.headers = [...card.querySelectorAll("th")];
    this.headers.forEach((header, place) => {
      header.replaceChildren(element("button", { onclick: () => this.sortBy(place) }, header.textContent));
    });
    if (onChoose) this.rows.forEach((row, entry) => this.listen(row, () => onChoose(entry)));
    this.filter.oninput = () => this.restart();
    this.more.onclick = () => {
      this.shown += PAGE_SIZE;
      this.fill();
      this.body.rows[this.shown - PAGE_SIZE].focus();
    };
    this.scroller.onscroll = () => this.hideCutNumbers();
    new ResizeObserver(() => this.hideCutNumbers()).observe(this.scroller);
    this.fill();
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
    const wanted = this.filter.value.trim().toLowerCase();
    const matches = (entry) => this.list.columns.some(({ cells }) => cells[entry].toLowerCase().includes(wanted));
    const entries = this.order.filter(matches);
    this.body.replaceChildren(...entries.slice(0, this.shown).map((entry) => this.rows[entry]));
    this.setTabStop(this.body.rows[0]);
    this.more.hidden = this.shown >= entries.length;
    this.more.textContent = `Show more (${(entries.length - this.shown).toLocaleString("en")} left)`;
    this.hideCutNumbers();
  }

  /** Blanks the numbers that an edge or a pinned column would cut, since 12,345 must not read as 12,3. */
  hideCutNumbers() {
    this.card.style.setProperty("--first-width", `${this.headers[0].offsetWidth}px`);
    const edge = this.scroller.getBoundingClientRect().left + this.scroller.clientWidth;
    const boxes = this.headers.map((header) => header.getBoundingClientRect());
    const pinned = this.headers.findLastIndex((header) => getComputedStyle(header).left !== "auto");
    boxes.forEach(({ left, right }, place) => {
      if (place <= pinned || !this.list.columns[place].keys) return;
      const isCut = left < boxes[pinned].right - 8 || right > edge + 8;
      for (const row of this.body.rows) row.cells[place].classList.toggle("cut", isCut);
    });
    this.card.querySelector(".sideways").hidden = boxes.at(-1).right <= edge + 8;
  }
}
