// The figures of one station.

const HOUR_MS = 3600e3;
const FEWEST_PATCHES = 600;
const LEFT_OUT = "Left out to keep this file small. Name the station with --report-station to include it.";

/** A station's { hours, value, lower, upper, raw, observed? }, with NaN between steps that are not adjacent. */
function seriesOf(source, station) {
  const packed = source?.stations[station];
  if (!packed) return null;
  const values = unpack(packed);
  const length = values.length / source.rows;
  const hours = source.hours.slice(packed.first, packed.first + length);
  const steps = range(length).flatMap((step) =>
    hours[step] - hours[step - 1] > 6 * data.stepHours ? [-1, step] : [step],
  );
  const series = { hours: steps.map((step) => hours[step] ?? NaN), cut: length < source.hours.length };
  ["value", "lower", "upper", "raw", "observed"].slice(0, source.rows).forEach((name, row) => {
    series[name] = steps.map((step) => (step < 0 ? NaN : values[row * length + step]));
  });
  return series;
}

function timeAxis(domain) {
  const steps = [1, 3, 6, 12, 24, 48, 96, 168, 336, 720, 1440, 4380].filter(
    (hours) => hours >= data.stepHours,
  );
  const step =
    steps.find((hours) => (domain[1] - domain[0]) / hours <= 10) ??
    8760 * Math.ceil((domain[1] - domain[0]) / 87600);
  const text = (hours) => new Date(hours * HOUR_MS).toISOString().slice(...(hours % 24 ? [11, 16] : [0, 10]));
  return { label: data.stepHours < 24 ? "Time (UTC)" : "Date", domain, ticks: ticks(domain, step, text) };
}

/** Plot `days` of a series (0: all): those up to its last observation, or if it has none, the first. */
function plotSeries(parent, series, name, days) {
  const seen = series.hours.filter((_, step) => known(series.observed?.[step]));
  const [first, end] = extent(series.hours);
  const last = days ? (seen.at(-1) ?? Math.min(end, first + 24 * days)) : end;
  const start = days ? Math.max(first, last - 24 * days) : first;
  const shown = (key) =>
    (series[key] ?? []).filter((_, step) => !(series.hours[step] < start || series.hours[step] > last));
  const [hours, value, lower, upper, raw, observed] = [
    "hours",
    "value",
    "lower",
    "upper",
    "raw",
    "observed",
  ].map(shown);
  const y = { label: `${data.pollutant} (${data.units})`, domain: padded(0, value, upper, raw, observed) };
  const domain = [start - data.stepHours / 2, last + data.stepHours / 2];
  const chart = new Chart(parent, timeAxis(domain), y, { width: 1012, height: 290, right: 36 });
  const crowded = hours.length > 800;
  const entries = [{ name, colour: BLUE, dash: "", width: crowded ? 1 : 2 }];
  chart.band(hours, lower, upper, BLUE);
  if (raw.some(known) && name !== "raw")
    entries.push({ name: "raw", colour: RED, dash: "4 2", width: crowded ? 0.7 : 1.2 });
  if (entries[1]) chart.line(hours, raw, entries[1]);
  chart.line(hours, value, entries[0]);
  if (lower.some(known))
    entries.push({ name: "90% interval", colour: BLUE, dash: "", width: 12, opacity: 0.2 });
  if (seen.length) entries.push({ name: "observed", colour: INK, shape: "circle" });
  chart.dots(hours, observed, { colour: INK, size: crowded ? 0.9 : hours.length > 150 ? 1.5 : 2.5 });
  if (known(data.threshold)) {
    entries.push({ name: "threshold", colour: INK, dash: "2 3", width: 1 });
    chart.level(data.threshold, entries.at(-1));
  }
  legend(parent, entries);
}

function past(parent, station, days) {
  const series = seriesOf(data.past, station);
  if (!series) return absent(parent, data.past.hours.length ? LEFT_OUT : "There are no past forecasts.");
  plotSeries(parent, series, data.featured, days);
  if (series.cut)
    add(
      parent,
      "p",
      { class: "note" },
      "To keep this file small, it holds only the end of this series. --report-station gives more.",
    );
}

function ahead(parent, station, days) {
  const series = seriesOf(data.ahead, station);
  if (!series?.value.some(known)) return absent(parent, "This file holds no forecast for this station.");
  plotSeries(parent, series, data.featured, days);
  if (series.cut) add(parent, "p", { class: "note" }, "The forecast goes on: see forecast.csv.");
}

/** Give `draw` the station's errors, each { hour, value, error }, with their mean and spread. */
const withErrors = (draw) => (parent, station) => {
  const series = seriesOf(data.past, station);
  if (!series && data.past.hours.length) return absent(parent, LEFT_OUT);
  const all = (series?.hours ?? []).map((hour, step) => ({
    hour,
    value: series.value[step],
    error: series.value[step] - series.observed[step],
  }));
  const rows = all.filter(({ error }) => known(error));
  const mean = sum(rows.map(({ error }) => error)) / rows.length;
  const spread = Math.sqrt(sum(rows.map(({ error }) => (error - mean) ** 2)) / rows.length);
  if (rows.length < 5 || !spread) return absent(parent, "Too few errors to check.");
  draw(parent, rows, mean, spread);
};

function histogram(parent, rows, mean, spread) {
  const [low, high] = extent(
    0,
    rows.map(({ error }) => error),
  );
  const width = roundStep((high - low) / Math.min(2 * Math.sqrt(rows.length), 50));
  const first = Math.floor(low / width);
  const counts = range(Math.floor(high / width) - first + 1).fill(0);
  for (const { error } of rows) counts[Math.floor(error / width) - first] += 1;
  const domain = [first * width, (first + counts.length) * width];
  const xs = range(121).map((index) => domain[0] + (index * (domain[1] - domain[0])) / 120);
  const normal = xs.map(
    (x) =>
      ((rows.length * width) / (spread * Math.sqrt(2 * Math.PI))) *
      Math.exp(-(((x - mean) / spread) ** 2) / 2),
  );
  const chart = new Chart(
    parent,
    { label: `Error (${data.units})`, domain },
    { label: "Forecasts (count)", domain: padded(0, counts, normal) },
  );
  counts.forEach((count, bin) =>
    chart.box((first + bin + 0.05) * width, (first + bin + 0.95) * width, 0, count, "#6eafd7"),
  );
  chart.line(xs, normal, { colour: INK, width: 1.5 });
}

function residuals(parent, rows) {
  const [values, errors] = ["value", "error"].map((key) => rows.map((row) => row[key]));
  const chart = new Chart(
    parent,
    { label: `Forecast (${data.units})`, domain: padded(values) },
    { label: `Error (${data.units})`, domain: padded(0, errors) },
  );
  chart.dots(values, errors, { colour: BLUE, size: rows.length > 300 ? 1.5 : 2.5, opacity: 0.6 });
  chart.level(0, { colour: INK });
}

function autocorrelation(parent, rows, mean, spread) {
  const hourly = data.stepHours < 24;
  const anomalies = new Map(rows.map(({ hour, error }) => [hour, (error - mean) / spread]));
  const correlations = range(hourly ? 48 : 14).map((index) => {
    const products = [...anomalies].map(
      ([hour, anomaly]) => anomaly * anomalies.get(hour + (index + 1) * data.stepHours),
    );
    return sum(products.filter(known)) / rows.length;
  });
  const chance = 1.96 / Math.sqrt(rows.length);
  const domain = [0, correlations.length + 1];
  const x = { label: `Lag (${hourly ? "hours" : "days"})`, domain, ticks: ticks(domain, hourly ? 6 : 2) };
  const chart = new Chart(parent, x, {
    label: "Autocorrelation",
    domain: [padded(-chance, correlations)[0], 1],
  });
  correlations.forEach((value, index) => chart.box(index + 0.65, index + 1.35, 0, value, BLUE));
  chart.level(0);
  for (const side of [-1, 1]) chart.level(side * chance, { colour: INK, dash: "2 3" });
}

/** The patches around a station, out to the farthest that is `strong`. */
function surroundings(station, strong) {
  const away = patches.map(([[east, north]]) =>
    Math.max(Math.abs(east - stationEast[station]), Math.abs(north - data.north[station])),
  );
  const atLeast = quantile(away, Math.min(FEWEST_PATCHES / patches.length, 1));
  const reach = extent(
    atLeast,
    away.filter((_, patch) => strong[patch]),
  )[1];
  return patches.filter((_, patch) => !(away[patch] > reach));
}

function weights(parent, station) {
  if (!data.weights[station]) return absent(parent, LEFT_OUT);
  const values = unpack(data.weights[station]);
  const limit = extent(values.map(Math.abs))[1];
  if (!limit) return absent(parent, "No cell has a weight for this station.");
  const shown = surroundings(
    station,
    values.map((value) => Math.abs(value) > limit / 100),
  );
  const chart = fieldMap(parent, values, {
    limit,
    shown,
    power: 0.5,
    label: `Weight (${data.units} per ${data.units})`,
  });
  for (const [edge, size] of [
    ["#fff", 7],
    [INK, 6],
    [INK, 5.5],
  ]) {
    chart.mark(stationEast[station], data.north[station], { colour: "none", edge, size });
  }
}

const STATION_FIGURES = {
  ahead,
  series: past,
  histogram: withErrors(histogram),
  residuals: withErrors(residuals),
  autocorrelation: withErrors(autocorrelation),
  weights,
};
