// Draws the charts that display/charts.py describes.

/** Inserts a card for each chart before an element, then draws the charts once the layout is settled. */
function drawCharts(charts, before, onSelect) {
  const plots = charts.map((chart) => {
    const plot = element("div", { className: "chart" });
    const bar = element("div", { className: "bar" }, element("h2", {}, chart.title));
    bar.append(element("p", { className: "note" }, chart.note));
    before.before(element("section", { className: "card" }, bar, plot));
    return plot;
  });
  return Promise.all(charts.map((chart, place) => drawChart(plots[place], chart, onSelect)));
}

async function drawChart(plot, chart, onSelect) {
  const layout = {
    ...LAYOUT,
    xaxis: chartAxis(chart.x),
    yaxis: chartAxis(chart.y),
    shapes: chart.rules.map(ruleShape),
    annotations: chart.labels.map((label) => ({
      ...tagLayout(label),
      x: onAxis(chart.x, label.x),
      y: onAxis(chart.y, label.y),
      showarrow: false,
    })),
    showlegend: chart.rules.some((rule) => rule.name),
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a swipe must still scroll the page
  };
  const traces = chart.series.map((series) => seriesTrace(series, chart));
  await Plotly.newPlot(plot, traces, layout, plotConfig(["resetScale2d"]));
  plot.on("plotly_clickannotation", ({ annotation }) => onSelect(Number(annotation.text)));
  plot.onclick = (event) => {
    const region = event.target.matches(".nsewdrag") && clickedRegion(plot, chart, event);
    if (region) onSelect(region.number);
  };
}

function clickedRegion(plot, chart, { target, clientX, clientY }) {
  const { left, bottom, width, height } = target.getBoundingClientRect();
  const [across, up] = [plot.layout.xaxis.range, plot.layout.yaxis.range];
  const x = across[0] + (span(across) * (clientX - left)) / width;
  const y = up[0] + (span(up) * (bottom - clientY)) / height;
  return chart.regions.find((region) => region.left <= x && x <= region.right && y <= onAxis(chart.y, region.top));
}

/** Converts a value for Plotly's ranges and annotations, which take exponents on a log axis. */
const onAxis = (axis, value) => (axis.is_log ? Math.log10(value) : value);

function chartAxis(axis) {
  return {
    ...axisLayout(axis.name),
    type: axis.is_log ? "log" : "linear",
    range: axis.limits?.map((value) => onAxis(axis, value)),
    showticklabels: axis.has_ticks,
    showgrid: axis.has_ticks,
    separatethousands: true,
    exponentformat: axis.is_log && axis.limits[0] > 1e-6 && axis.limits[1] < 1e8 ? "none" : "e",
    minorloglabels: "complete",
    dtick: axis.is_log ? logTicks(axis.limits) : undefined,
  };
}

/** Returns Plotly's `dtick` for a log axis: powers of ten, also 2 and 5, or every digit, as the range narrows. */
function logTicks([low, high]) {
  if (high > 1000 * low) return 1;
  if (high > 10 * low) return "D2";
  return high > 3 * low ? "D1" : undefined;
}

function seriesTrace({ x, y, colour, style }, chart) {
  const trace = { x, y, mode: style === "dots" ? "lines+markers" : "lines", showlegend: false };
  if (style === "area") {
    return { ...trace, fill: "toself", fillcolor: colour, line: { color: colour, width: 0.4 }, hoverinfo: "skip" };
  }
  const lines = ["x", "y"].map((axis) => `${escapeMarkup(chart[axis].name)}: %{${axis}:,.5~r}`);
  return { ...trace, line: { color: colour }, hovertemplate: `${lines.join("<br>")}<extra></extra>` };
}

function ruleShape({ axis, at, end, name, colour }) {
  const across = axis === "x" ? "y" : "x";
  const look =
    end === null
      ? { type: "line", line: { color: colour, width: 1.5, dash: "dash" } }
      : { type: "rect", fillcolor: colour, opacity: 0.14, line: { width: 0 } };
  return {
    ...look,
    name,
    showlegend: name !== "",
    [`${axis}0`]: at,
    [`${axis}1`]: end ?? at,
    [`${across}ref`]: "paper",
    [`${across}0`]: 0,
    [`${across}1`]: 1,
  };
}
