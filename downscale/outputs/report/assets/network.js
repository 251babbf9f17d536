// The figures of the whole network.

const methods = (() => {
  const order = [...new Set([data.featured, data.reference, ...data.methods.map(({ name }) => name).sort()])];
  return data.methods.map((method) => ({ ...method, ...STYLES[order.indexOf(method.name) % STYLES.length] }));
})();
const withoutDash = (entries) => entries.map((entry) => ({ ...entry, dash: undefined }));
const own = data.stations[data.featured];
const PERCENT = { domain: [0, 100], ticks: ticks([0, 100], 20) };

function markStations(chart, xs, ys, colourOf) {
  const size = Math.min(Math.max(55 / Math.sqrt(xs.length), 2.4), 6);
  const bestFirst = range(xs.length)
    .filter((row) => known(own.gain[row]))
    .sort((a, b) => own.gain[b] - own.gain[a]);
  for (const station of bestFirst) {
    const gain = own.gain[station];
    const title = `${data.ids[station]}: gain ${(100 * gain).toFixed(1)}%`;
    const shape = gain < 0 ? "down" : "circle";
    chart.mark(xs[station], ys[station], { ...colourOf(gain), shape, size, title, station });
  }
}

function gainMap(parent) {
  const placed = range(data.ids.length).filter((row) => known(stationEast[row]) && known(data.north[row]));
  const chart = mapChart(
    parent,
    placed.map((row) => [stationEast[row], data.north[row]]),
    1.12,
  );
  if (data.mesh?.columns) paintPatches(chart, () => "#eef0f2");
  drawOutlines(chart, data.outlines.stations);
  const typical = quantile(own.gain.filter(known).map(Math.abs), 0.95);
  const limit = Math.min(Math.max(Math.ceil(typical * 10) * 10, 10), 100);
  markStations(chart, stationEast, data.north, (gain) => ({
    colour: blend(DIVERGING, 0.5 + (50 * gain) / limit),
    edge: gain < 0 ? "#aa3c00" : "#3d6c8f",
  }));
  const marks = [-1, -0.5, 0, 0.5, 1].map((side) => [0.5 + side / 2, numberText(side * limit)]);
  chart.colourBar(DIVERGING, marks, "Gain in RMSE (%)");
}

function stationErrors(parent) {
  const before = data.stations[data.reference].rmse;
  const axis = (name) => ({ label: `RMSE of ${name} (${data.units})`, domain: padded(0, before, own.rmse) });
  const chart = new Chart(parent, axis(data.reference), axis(data.featured));
  chart.diagonal();
  markStations(chart, before, own.rmse, (gain) => ({ colour: gain < 0 ? RED : BLUE }));
}

/** A score of every method by lead or by hour. */
function scoreLines(parent, table, column, xLabel, score, yLabel) {
  const domain = extent(methods.flatMap((method) => method[table][column]));
  const step = [1, 3, 6, 12, 24, 48, 120, 240].find((hours) => (domain[1] - domain[0]) / hours <= 9);
  const y = {
    label: `${yLabel} (${data.units})`,
    domain: padded(0, ...methods.map((method) => method[table][score])),
  };
  const chart = new Chart(parent, { label: xLabel, domain, ticks: ticks(domain, step) }, y);
  chart.level(0);
  for (const method of [...methods].reverse()) {
    chart.line(method[table][column], method[table][score], {
      ...method,
      width: method.name === data.featured ? 2.6 : 1.8,
    });
  }
  legend(
    parent,
    methods.map((method) => ({ ...method, shape: undefined })),
  );
}

function scatter(parent, name) {
  const { low, width, bins, counts } = data.scatter;
  const axis = (what) => ({
    label: `${what} ${data.pollutant} (${data.units})`,
    domain: [low, low + bins * width],
  });
  const chart = new Chart(parent, axis("Observed"), axis("Forecast"), WITH_COLOUR_BAR);
  const decades = Math.max(Math.log10(extent(...Object.values(counts))[1]), 1);
  counts[name].forEach((count, index) => {
    const [x, y] = [low + (index % bins) * width, low + Math.floor(index / bins) * width];
    if (count) chart.box(x, x + width, y, y + width, blend(SEQUENTIAL, Math.log10(count) / decades));
  });
  chart.line(chart.domains[0], chart.domains[0], { colour: RED, width: 1.5 });
  chart.colourBar(
    SEQUENTIAL,
    range(Math.floor(decades) + 1).map((power) => [power / decades, 10 ** power]),
    "Pairs (count)",
  );
}

function taylor(parent) {
  const usual = Object.values(data.stations).map(({ sd_ratio }) => quantile(sd_ratio, 0.9));
  const reach =
    Math.ceil(
      4 *
        extent(
          1.3,
          usual,
          methods.map(({ sd_ratio }) => 1.05 * sd_ratio),
        )[1],
    ) / 4;
  const leftmost =
    1.1 *
    extent(
      0,
      methods.map(({ r, sd_ratio }) => r * sd_ratio),
    )[0];
  const label = "Standard deviation, forecast ÷ observed";
  const side = 268 * Math.min(1, 1.4 / (1 - leftmost / reach));
  const frame = { top: 288 - side, right: 424 - side * (1 - leftmost / reach), grid: false };
  const chart = new Chart(parent, { label, domain: [leftmost, reach] }, { label, domain: [0, reach] }, frame);
  const place = (r, ratio) =>
    known(r) && known(ratio) && ratio <= reach
      ? [ratio * r, ratio * Math.sqrt(Math.max(1 - r * r, 0))]
      : [NaN, NaN];
  const trace = (points) => [0, 1].map((axis) => points.map((point) => point[axis]));
  const arc = (centre, radius, style) => {
    const points = range(181).map((angle) => [
      centre + radius * Math.cos(angle / 57.2958),
      radius * Math.sin(angle / 57.2958),
    ]);
    chart.line(
      ...trace(points.map((point) => (Math.hypot(...point) <= 1.001 * reach ? point : [NaN, NaN]))),
      style,
    );
  };
  for (const r of [-0.9, -0.6, -0.3, 0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99].filter(
    (r) => r * reach >= leftmost,
  )) {
    const [x, y] = place(r, reach);
    chart.line([0, x], [0, y], { colour: RULE });
    if (r) chart.text(chart.x(x) + 16 * r, chart.y(y) + 4 - (12 * y) / reach, numberText(r));
  }
  chart.text(chart.x(0.75 * reach) + 60, chart.y(0.75 * reach) - 8, "Correlation", { class: "label" });
  arc(0, reach);
  arc(0, 1);
  for (const [radius] of ticks([0.01, reach], roundStep(reach / 4))) arc(1, radius, { dash: "1 3" });
  for (const { name, colour } of methods
    .filter((method) => Object.hasOwn(data.stations, method.name))
    .reverse()) {
    const { r, sd_ratio } = data.stations[name];
    chart.dots(...trace(r.map((value, row) => place(value, sd_ratio[row]))), {
      colour,
      size: 1.8,
      opacity: 0.35,
    });
  }
  for (const method of [...methods].reverse())
    chart.mark(...place(method.r, method.sd_ratio), { ...method, size: 6, title: method.name });
  chart.mark(1, 0, { colour: INK, size: 4 });
  chart.text(chart.x(1), chart.y(0) - 9, "observed", { class: "label" });
  legend(parent, withoutDash(methods));
}

function performanceDiagram(parent) {
  const placed = methods.filter(({ pod, far }) => known(pod) && known(far));
  if (!placed.length) return absent(parent, "No exceedance was observed, or none was forecast.");
  const chart = new Chart(
    parent,
    { ...PERCENT, label: "Alarms that were right (%)" },
    { ...PERCENT, label: "Exceedances caught (%)" },
    { right: 54, grid: false },
  );
  for (const csi of [0.2, 0.4, 0.6, 0.8]) {
    const right = range(41).map((index) => csi + ((1 - csi) * index) / 40);
    chart.line(
      right.map((share) => 100 * share),
      right.map((share) => 100 / (1 / csi + 1 - 1 / share)),
      { dash: "1 3" },
    );
    chart.text(chart.right + 26, chart.y(100 * csi) + 4, `CSI ${csi}`);
  }
  for (const method of [...placed].reverse())
    chart.mark(100 * (1 - method.far), 100 * method.pod, { ...method, size: 7, title: method.name });
  legend(parent, withoutDash(placed));
}

function reliability(parent) {
  const shown = methods.filter((method) => method.reliability.n.length);
  if (!shown.length) return absent(parent, "No probabilities were given.");
  const chart = new Chart(
    parent,
    { ...PERCENT, label: "Forecast probability (%)" },
    { ...PERCENT, label: "Observed frequency (%)" },
  );
  chart.diagonal();
  for (const method of [...shown].reverse()) {
    const { probability, frequency, n } = method.reliability;
    const [xs, ys] = [probability, frequency].map((shares) => shares.map((share) => 100 * share));
    chart.line(xs, ys, { ...method, width: 1.6 });
    n.forEach((count, bin) =>
      chart.mark(xs[bin], ys[bin], {
        ...method,
        size: 2 + Math.log10(count),
        title: `${method.name}: ${count} forecasts`,
      }),
    );
  }
  legend(parent, shown);
}

function scree(parent) {
  const shares = data.pca.share.map((share) => 100 * share);
  const domain = [0.4, shares.length + 0.6];
  const y = { ...PERCENT, domain: [0, 103], label: "Share of the variance (%)" };
  const chart = new Chart(parent, { label: "Component (number)", domain, ticks: ticks(domain, 1) }, y);
  const numbers = shares.map((_, index) => index + 1);
  const totals = numbers.map((number) => sum(shares.slice(0, number)));
  for (const number of numbers) chart.box(number - 0.35, number + 0.35, 0, shares[number - 1], BLUE);
  chart.line(numbers, totals, { colour: INK, width: 1.5 });
  chart.dots(numbers, totals, { colour: INK, size: 3 });
}

function eofMap(parent, index) {
  const values = unpack(data.pca.patterns[index]);
  const limit = Math.min(Math.ceil(5 * extent(0.1, values.map(Math.abs))[1]) / 5, 1);
  fieldMap(parent, values, { limit, label: "Correlation" });
}

const NETWORK_FIGURES = {
  "gain-map": gainMap,
  "station-errors": stationErrors,
  lead: (parent) => scoreLines(parent, "lead", "lead_hours", "Lead (hours)", "rmse", "RMSE"),
  hour: (parent) => scoreLines(parent, "hour", "hour", "Hour of day (UTC)", "rmse", "RMSE"),
  "hour-bias": (parent) => scoreLines(parent, "hour", "hour", "Hour of day (UTC)", "mb", "Mean bias"),
  scatter: (parent) => scatter(parent, data.featured),
  "scatter-reference": (parent) => scatter(parent, data.reference),
  taylor,
  performance: performanceDiagram,
  reliability,
  scree,
  eof: eofMap,
};
