// Fills the page from the contents that display/html/contents.py wrote into it.

const page = JSON.parse(byId("contents").textContent);

byId("subtitle").textContent = page.subtitle;
byId("facts").append(...page.facts.map(([value, name]) => element("li", {}, element("strong", {}, value), name)));
byId("lines").append(...definitions(page.lines));
byId("warnings").append(...page.warnings.map((warning) => element("p", { className: "warning" }, warning)));
byId("command").textContent = page.command;

const viewer = page.view && new Viewer(page.view, page.list);
const table = page.list && new Table(page.list, viewer && showEntry);

function showEntry(entry) {
  byId("viewer").scrollIntoView({ block: "nearest", behavior: "smooth" });
  if (page.list.layers) viewer.update({ layer: page.list.layers[entry] });
  else viewer.showCluster(entry);
}

byId("reset").onclick = () => {
  if (page.list?.boxes) table.mark(undefined);
  viewer.showAll();
};

// Without a scatter plot, the list goes with the other cards.
if (table && !viewer) byId("summary").before(byId("list"));
await viewer?.update();
await drawCharts(page.charts, byId("cards").firstElementChild);
document.body.dataset.ready = "true";
