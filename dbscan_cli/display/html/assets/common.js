// Shared helpers. To prevent HTML injection, users' text enters the page only as a text node or through `escapeMarkup`.

const byId = (id) => document.getElementById(id);
const middle = ([low, high]) => (low + high) / 2;
const span = ([low, high]) => high - low;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const withCommas = (number) => number.toLocaleString("en");
const capitalised = (word) => word[0].toUpperCase() + word.slice(1);

const PLAIN_LETTERS = { ø: "o", ł: "l", đ: "d", ı: "i", ß: "ss", æ: "ae", œ: "oe" }; // Unicode does not decompose these

/** Returns text as the filter compares it: in lower case, with no accents and no thousands separators. */
function folded(text) {
  const plain = text.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f]|(?<=\d)[,'’](?=\d{3})/gu, "");
  return plain.replace(/[øłđıßæœ]/g, (letter) => PLAIN_LETTERS[letter]);
}

const wordsOf = (text) => folded(text).match(/[^\s,;]+/g) ?? [];

/** Returns a new element. Strings among its children become text nodes. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Returns the terms and descriptions of a <dl>. */
function definitions(pairs) {
  return pairs.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]);
}

const colourOf = (view, number) => (number < 0 ? view.noiseColour : view.colours[number % view.colours.length]);

function swatch(colour) {
  const dot = element("span", { className: "swatch" });
  dot.style.background = colour;
  return dot;
}

/** Escapes text for Plotly, which would otherwise interpret tags and links in it. */
function escapeMarkup(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

const INK = "#1d2430";
const LAYOUT = {
  font: { family: "system-ui, sans-serif", size: 12, color: "#626b78" },
  margin: { l: 10, r: 14, t: 30, b: 10 },
  showlegend: false,
};

function axisLayout(name) {
  return {
    title: { text: escapeMarkup(name), standoff: 8 },
    automargin: true,
    zeroline: false,
    gridcolor: "#eef1f4",
    exponentformat: "e",
    minexponent: 8,
  };
}

/** Returns Plotly's config. Buttons are listed explicitly, to keep out those that use the network. */
function plotConfig(buttons, more = {}) {
  return { responsive: true, displaylogo: false, showTips: false, modeBarButtons: [[...buttons, "toImage"]], ...more };
}

/** Returns the annotation that shows a cluster's number and name. */
function tagLayout({ text, colour }) {
  const font = { color: INK, weight: 600, size: 11.5 };
  const box = { bgcolor: "white", bordercolor: colour, borderwidth: 1.5 };
  return { ...box, text: escapeMarkup(text).replace("\n", "<br>"), font, captureevents: true };
}
