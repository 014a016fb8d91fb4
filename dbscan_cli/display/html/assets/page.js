// Connects the plot, the lists and the charts, from the contents that display/html/contents.py wrote into the page.

const page = JSON.parse(byId("contents").textContent);
document.body.classList.add("has-script");

const viewer = page.view && new Viewer(page, selectCluster);
const table = page.list && new Table(byId("list"), page.list, viewer && (page.list.commands ? showRun : showCluster));
const oddTable = page.oddest && new Table(byId("oddest"), page.oddest, showOddRow);

function scrollToPlot() {
  byId("viewer").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

function showRun(entry) {
  table.mark(entry);
  scrollToPlot();
  viewer.update({ layer: entry });
}

function showCluster(entry) {
  table.mark(entry);
  oddTable?.mark(-1);
  scrollToPlot();
  viewer.zoomTo(page.list.boxes[entry], { cluster: page.list.numbers[entry], dot: null });
}

function showOddRow(entry) {
  oddTable.mark(entry);
  table?.mark(-1);
  scrollToPlot();
  viewer.showDot(page.oddest.dots[entry]);
}

/** Selects a cluster by its number, or none for noise. A tag or a branch also zooms to it, but a `dot` does not. */
function selectCluster(number, dot) {
  const entry = page.list?.numbers?.indexOf(number) ?? -1;
  if (entry >= 0 && dot === undefined) return showCluster(entry);
  if (page.list?.numbers) table.mark(entry);
  oddTable?.mark(page.oddest.dots.indexOf(dot));
  return viewer.update({ cluster: number < 0 ? null : number, dot: null });
}

byId("reset").onclick = () => {
  selectCluster(-1);
  viewer.update({ box: page.view.box, camera: null });
};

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
