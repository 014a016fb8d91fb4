// Connects the plot, the lists and the charts, from the contents that display/html/contents.py wrote into the page.

const page = JSON.parse(byId("contents").textContent);
document.body.classList.add("has-script");

const viewer = page.view && new Viewer(page, selectCluster);
const members = page.list?.numbers && new Members(page.view, showMember);
const countMatches = members && ((entry, words) => members.matching(page.list.numbers[entry], words).length);
const table = page.list && new Table(byId("list"), viewer && (members ? showCluster : showRun), countMatches);
const oddTable = page.oddest && new Table(byId("oddest"), showOddRow).load(page.oddest);
table?.load(page.list);

function scrollToPlot() {
  byId("viewer").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

function showRun(entry) {
  table.mark(entry);
  scrollToPlot();
  viewer.update({ layer: entry, cluster: null });
}

/** Marks a cluster in the list and lists its rows, or does so for none if `entry` is -1. */
function markCluster(entry) {
  if (!members) return;
  const filter = table.rows[entry]?.isConnected ? table.filter.value : ""; // marking a hidden entry clears the filter
  members.show(page.list.numbers[entry], filter);
  table.mark(entry);
}

function showCluster(entry) {
  markCluster(entry);
  oddTable?.mark(-1);
  scrollToPlot();
  viewer.update({ cluster: page.list.numbers[entry], dot: null, box: clusterBox(page.view, page.list, entry) });
}

function showMember(dot) {
  viewer.update({ dot, box: boxWith(page.view, clusterBox(page.view, page.list, table.chosen), dot) });
}

/** Shows an odd row in the first view, since an outlier is seen against the other rows. */
function showOddRow(entry) {
  oddTable.mark(entry);
  markCluster(-1);
  scrollToPlot();
  const dot = page.oddest.dots[entry];
  viewer.update({ cluster: null, dot, box: boxWith(page.view, page.view.box, dot) });
}

/** Selects a cluster by its number, or none for noise. A tag or a branch also zooms to it, but a `dot` does not. */
function selectCluster(number, dot) {
  const entry = page.list?.numbers?.indexOf(number) ?? -1;
  if (entry >= 0 && dot === undefined) return showCluster(entry);
  markCluster(entry);
  oddTable?.mark(page.oddest.dots.indexOf(dot));
  return viewer.update({ cluster: number < 0 ? null : number, dot: null });
}

byId("reset").onclick = () => {
  selectCluster(-1);
  viewer.update({ box: page.view.box, camera: null });
};

if (members) {
  table.filter.addEventListener("input", () => members.show(page.list.numbers[table.chosen], table.filter.value));
  const close = element("button", { className: "needs-script", onclick: () => selectCluster(-1) }, "Close");
  members.table.filter.replaceWith(close);
}

for (const button of document.querySelectorAll(".copy")) {
  button.onclick = () => {
    getSelection().selectAllChildren(button.previousElementSibling);
    document.execCommand("copy"); // `navigator.clipboard` is missing on a page that is served by plain HTTP
  };
}

// Plotly does not redraw for paper, so plots are shrunk to fit it.
addEventListener("beforeprint", () => {
  for (const plot of document.querySelectorAll(".js-plotly-plot")) {
    const { width, height } = plot.querySelector(".main-svg").getBoundingClientRect();
    plot.style.setProperty("--print-zoom", Math.min(960 / width, 520 / height, 1));
    plot.style.setProperty("--print-height", `${height}px`);
  }
});

// Without a scatter plot, the list goes with the other cards.
if (table && !viewer) byId("summary").before(byId("list"));
await viewer?.update();
await drawCharts(page.charts, byId("cards").firstElementChild, selectCluster);
document.body.dataset.ready = "true";
