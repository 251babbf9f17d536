// Axes, marks and legends in SVG. Text enters the page only as text nodes, never as markup.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

const INK = "#1c2733";
const GREY = "#8a949e";
const RULE = "#e6eaee";
// Okabe and Ito's colours, which stay apart under colour blindness. Dashes and shapes repeat the difference.
const BLUE = "#0072b2";
const RED = "#d55e00";
const STYLES = [
  { colour: BLUE, dash: "", shape: "circle" },
  { colour: RED, dash: "6 3", shape: "square" },
  { colour: "#009e73", dash: "2 3", shape: "diamond" },
  { colour: "#6b7580", dash: "9 3 2 3", shape: "up" },
  { colour: "#cc79a7", dash: "12 4", shape: "down" },
  { colour: "#e69f00", dash: "4 2", shape: "circle" },
  { colour: "#56b4e9", dash: "1 2", shape: "square" },
  { colour: "#000000", dash: "6 2 1 2 1 2", shape: "diamond" },
];
const DIVERGING = [
  [170, 60, 0],
  [240, 160, 90],
  [246, 246, 244],
  [110, 175, 215],
  [0, 75, 135],
];
const SEQUENTIAL = [
  [190, 215, 238],
  [100, 168, 212],
  [20, 100, 170],
  [8, 30, 80],
];

const known = (value) => value !== null && Number.isFinite(value);
const range = (count) => Array.from({ length: count }, (_, index) => index);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const numberText = (value) => String(Number(value.toPrecision(6))).replace("-", "−");

/** The values of `levels` in packing.py, with NaN where missing. */
function unpack({ low, step, codes }) {
  const bytes = atob(codes);
  return range(bytes.length / 2).map((index) => {
    const code = bytes.charCodeAt(2 * index) + 256 * bytes.charCodeAt(2 * index + 1);
    return code === 65535 ? NaN : low + code * step;
  });
}

function extent(...lists) {
  const values = lists.flat().filter(known);
  return values.length
    ? [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))]
    : [0, 1];
}

function quantile(values, share) {
  const sorted = values.filter(known).sort((a, b) => a - b);
  return sorted[Math.round(share * (sorted.length - 1))];
}

/** The extent with room to spare at each end, except at zero. */
function padded(...lists) {
  const [low, high] = extent(...lists);
  const room = 0.06 * (high - low || Math.abs(high) || 1);
  return [low === 0 ? 0 : low - room, high + room];
}

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
}

/** [value, text] at round numbers, or at multiples of `step`. */
function ticks([low, high], step = roundStep((high - low) / 7), text = numberText) {
  const first = Math.ceil(low / step - 1e-9);
  const values = range(Math.floor(high / step + 1e-9) - first + 1).map((index) => (first + index) * step);
  return values.map((value) => [value, text(value)]);
}

/** The colour at `share` (0 to 1) of the way along `stops`. */
function blend(stops, share) {
  const place = Math.min(Math.max(share, 0), 1) * (stops.length - 1);
  const index = Math.min(Math.floor(place), stops.length - 2);
  const mixed = stops[index].map((from, part) => from + (stops[index + 1][part] - from) * (place - index));
  return `rgb(${mixed.map(Math.round)})`;
}

function add(parent, name, attributes = {}, text = "") {
  const inSvg = name === "svg" || parent instanceof SVGElement;
  const element = inSvg
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function absent(parent, reason) {
  add(parent, "p", { class: "absent" }, reason);
}

function shapePath(shape, x, y, r) {
  const corners = {
    square: [
      [-0.9, -0.9],
      [0.9, -0.9],
      [0.9, 0.9],
      [-0.9, 0.9],
    ],
    diamond: [
      [0, -1.3],
      [1.3, 0],
      [0, 1.3],
      [-1.3, 0],
    ],
    up: [
      [0, -1.3],
      [1.2, 0.9],
      [-1.2, 0.9],
    ],
    down: [
      [0, 1.4],
      [1.3, -1],
      [-1.3, -1],
    ],
  }[shape];
  if (!corners) return `M${x - r},${y}a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`;
  return `M${corners.map(([across, down]) => [x + across * r, y + down * r]).join("L")}Z`;
}

/** A line, a shape or both for each of `entries`: { name, colour, dash?, shape?, width?, opacity? }. */
function legend(parent, entries) {
  const box = add(parent, "div", { class: "legend" });
  for (const { name, colour, dash, shape, width = 2, opacity = 1 } of entries) {
    const item = add(box, "span");
    const key = add(item, "svg", { width: dash === undefined ? 14 : 28, height: 14, opacity });
    if (dash !== undefined)
      add(key, "path", { d: "M0,7H28", stroke: colour, "stroke-width": width, "stroke-dasharray": dash });
    if (shape) add(key, "path", { d: shapePath(shape, dash === undefined ? 7 : 14, 7, 4), fill: colour });
    item.append(name);
  }
}

/** A plot with axes `x` and `y`, each { label, domain, ticks? }. Marks are placed in the axes' own units. */
class Chart {
  constructor(parent, x, y, { width = 490, height = 330, right = 14, top = 8, grid = true } = {}) {
    Object.assign(this, {
      left: 66,
      right: width - right,
      top,
      bottom: height - 42,
      domains: [x.domain, y.domain],
    });
    const label = `${y.label} against ${x.label}`;
    this.svg = add(parent, "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label });
    const along =
      ([low, high], from, to) =>
      (value) =>
        from + ((value - low) / (high - low)) * (to - from);
    this.x = along(x.domain, this.left, this.right);
    this.y = along(y.domain, this.bottom, this.top);
    this.drawAxes(x, y, grid ? RULE : "none");
    // A nested svg clips what is drawn in it.
    const box = { x: this.left, y: this.top, width: this.right - this.left, height: this.bottom - this.top };
    this.area = add(this.svg, "svg", { ...box, viewBox: Object.values(box).join(" ") });
  }

  drawAxes(x, y, stroke) {
    const { svg, left, right, top, bottom } = this;
    for (const [value, text] of x.ticks ?? ticks(x.domain)) {
      add(svg, "path", { d: `M${this.x(value)},${top}V${bottom}`, stroke });
      this.text(this.x(value), bottom + 16, text);
    }
    for (const [value, text] of y.ticks ?? ticks(y.domain)) {
      add(svg, "path", { d: `M${left},${this.y(value)}H${right}`, stroke });
      this.text(left - 6, this.y(value) + 4, text, { "text-anchor": "end" });
    }
    add(svg, "path", { d: `M${left},${top}V${bottom}H${right}`, stroke: GREY, fill: "none" });
    this.text((left + right) / 2, bottom + 35, x.label, { class: "label" });
    this.uprightLabel(11, y.label);
  }

  /** Text at a place in pixels. */
  text(x, y, text, attributes = {}) {
    add(this.svg, "text", { x, y, "text-anchor": "middle", ...attributes }, text);
  }

  uprightLabel(x, text) {
    this.text(0, 0, text, {
      class: "label",
      transform: `translate(${x},${(this.top + this.bottom) / 2}) rotate(-90)`,
    });
  }

  /** The runs of points between gaps, in pixels. */
  runs(xs, ys) {
    const runs = [[]];
    xs.forEach((x, index) => {
      if (known(x) && known(ys[index]))
        runs.at(-1).push(`${this.x(x).toFixed(1)},${this.y(ys[index]).toFixed(1)}`);
      else runs.push([]);
    });
    return runs.filter((run) => run.length);
  }

  line(xs, ys, { colour = GREY, dash = "", width = 1 } = {}) {
    const d = this.runs(xs, ys)
      .map((run) => `M${run.join("L")}${run.length === 1 ? "m-2,0h4" : ""}`)
      .join("");
    add(this.area, "path", {
      d,
      fill: "none",
      stroke: colour,
      "stroke-width": width,
      "stroke-dasharray": dash,
      "stroke-linejoin": "round",
    });
  }

  level(y, style) {
    this.line(this.domains[0], [y, y], style);
  }

  diagonal() {
    this.line(this.domains[0], this.domains[0], { colour: INK });
  }

  band(xs, lower, upper, colour) {
    const whole = xs.map((x, index) => (known(lower[index] + upper[index]) ? x : NaN));
    const tops = this.runs(whole, upper);
    const d = this.runs(whole, lower)
      .map((run, index) => `M${[...run, ...tops[index].reverse()].join("L")}Z`)
      .join("");
    const stroke = tops.every((run) => run.length === 1) ? colour : "none";
    add(this.area, "path", { d, fill: colour, opacity: 0.2, stroke, "stroke-width": 10 });
  }

  box(x0, x1, y0, y1, fill) {
    const d = `M${this.x(x0)},${this.y(y0)}H${this.x(x1)}V${this.y(y1)}H${this.x(x0)}Z`;
    add(this.area, "path", { d, fill, "shape-rendering": "crispEdges" });
  }

  dots(xs, ys, { colour, size = 1.5, opacity = 1 }) {
    const d = this.runs(xs, ys)
      .flat()
      .map((point) => `M${point}h0`)
      .join("");
    add(this.area, "path", {
      d,
      stroke: colour,
      "stroke-width": 2 * size,
      "stroke-linecap": "round",
      opacity,
    });
  }

  /** One shape, with a tooltip. It is not clipped, so that it shows whole on an axis. */
  mark(x, y, { colour, shape, size = 5, edge = "#fff", title = "", station }) {
    if (!known(x) || !known(y)) return;
    const element = add(this.svg, "path", {
      d: shapePath(shape, this.x(x), this.y(y), size),
      fill: colour,
      stroke: edge,
      "stroke-width": size / 7,
    });
    if (title) add(element, "title", {}, title);
    if (station !== undefined) element.dataset.station = station;
  }

  /** A key to `stops`, right of the plot. `marks` are [share of the way up, text]. */
  colourBar(stops, marks, label) {
    const [x, height] = [this.right + 10, this.bottom - this.top];
    for (const index of range(48)) {
      const y = this.bottom - ((index + 1) * height) / 48;
      add(this.svg, "rect", {
        x,
        y,
        width: 11,
        height: height / 48 + 0.5,
        fill: blend(stops, (index + 0.5) / 48),
      });
    }
    for (const [share, text] of marks)
      this.text(x + 15, this.bottom - share * height + 4, text, { "text-anchor": "start" });
    this.uprightLabel(x + 76, label);
  }
}

const WITH_COLOUR_BAR = { right: 92 };
