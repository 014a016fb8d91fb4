// Ticks for the axes that Plotly cannot label: degrees, log(1 + x), days since 1970 and categories.

const DAY = 86400e3; // milliseconds
const TIME_STEPS = [1e3, 5e3, 15e3, 60e3, 3e5, 9e5, 36e5, 3 * 36e5, 6 * 36e5, DAY, 2 * DAY, 7 * DAY, 14 * DAY];

/** Returns the largest of 1, 2 and 5 times a power of ten that is at most `limit`. */
function roundStep(limit) {
  const power = 10 ** Math.floor(Math.log10(limit));
  return power * ([5, 2].find((step) => step * power <= limit) ?? 1);
}

function multiples(step, [low, high]) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, place) => (first + place) * step);
}

/** Formats a latitude, with the letters NS, or a longitude, with EW. */
function degreesText(degrees, letters) {
  if (letters === "NS" && Math.abs(degrees) > 90) return "";
  const wrapped = Number((degrees - 360 * Math.round(degrees / 360)).toFixed(7));
  return `${Math.abs(wrapped)}°${wrapped % 180 ? letters[Number(wrapped < 0)] : ""}`;
}

function logTickPairs(range, count) {
  const valueAt = (place) => Math.sign(place) * Math.expm1(Math.abs(place));
  const decades = multiples(Math.ceil(span(range) / Math.LN10 / count), [0, 308]).map((power) => 10 ** power);
  const [low, high] = range.map(valueAt);
  let values = [0, ...decades, ...decades.map((value) => -value)].filter((value) => low <= value && value <= high);
  if (values.length < 2) values = multiples(roundStep((high - low) / 3), [low, high]);
  const text = (value) => value.toLocaleString("en", { maximumSignificantDigits: 10 });
  return values.map((value) => [Math.sign(value) * Math.log1p(Math.abs(value)), text(value)]);
}

function timeTickPairs(range, count) {
  const [low, high] = range.map((days) => days * DAY);
  const step = TIME_STEPS.find((step) => step * count > high - low);
  const months = range.map((days) => days / 30.436875);
  const monthStep = [1, 3, 6].find((step) => step * count > span(months)) ?? 12 * roundStep(span(months) / 6 / count);
  const monthStart = (month) => Date.UTC(1970, month);
  const times = step ? multiples(step, [low, high]) : multiples(monthStep, months).map(monthStart);
  let length = monthStep < 12 ? 7 : 4; // of the ISO text
  if (step) length = step < 60e3 ? 19 : step < DAY ? 16 : 10;
  return times.map((time) => [time / DAY, new Date(time).toISOString().slice(0, length).replace("T", "<br>")]);
}

/** Returns Plotly's `tickvals` and `ticktext` for about `count` ticks. On a linear axis it chooses its own. */
function ticks(view, axis, range, count) {
  const kind = view.kinds[axis];
  if (kind === "linear" || kind === "layout") return {};
  let pairs;
  if (kind === "log") pairs = logTickPairs(range, count);
  else if (kind === "time") pairs = timeTickPairs(range, count);
  else if (kind === "category") pairs = view.categories[axis].map((name, code) => [code, escapeMarkup(name)]);
  else {
    const letters = kind === "latitude" ? "NS" : "EW";
    const most = (2 * span(range)) / count;
    const step = [90, 60, 30].find((degrees) => degrees <= most) ?? roundStep(most);
    pairs = multiples(step, range).map((at) => [at, degreesText(at, letters)]);
  }
  return { tickvals: pairs.map(([at]) => at), ticktext: pairs.map(([, text]) => text) };
}
