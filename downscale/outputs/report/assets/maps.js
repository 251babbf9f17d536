// Maps in latitude and longitude, true to scale at their middle.

const wrapped = (longitude) => ((((longitude + 180) % 360) + 360) % 360) - 180;
const onMap = (longitude) =>
  known(longitude) ? data.west + 180 + wrapped(longitude - data.west - 180) : NaN;
const stationEast = data.east.map(onMap);

/** Each patch as a list of [east, north]: four corners on a grid, one point in a list of cells. */
const patches = (() => {
  if (!data.mesh) return [];
  const { columns } = data.mesh;
  const [north, east] = [unpack(data.mesh.north), unpack(data.mesh.east)];
  if (!columns) return north.map((latitude, index) => [[onMap(east[index]), latitude]]);
  const firsts = range(north.length - columns).filter((index) => (index + 1) % columns);
  return firsts.map((first) => {
    const corners = [first, first + 1, first + columns + 1, first + columns];
    const middle = onMap(east[first] + wrapped(east[corners[2]] - east[first]) / 2);
    return corners.map((corner) => [middle + wrapped(east[corner] - middle), north[corner]]);
  });
})();

function degrees(value, negative, positive) {
  const size = Number(Math.abs(value).toFixed(4));
  return `${size}°${size % 180 === 0 ? "" : value < 0 ? negative : positive}`;
}

/** A chart that holds all of `points`, each [east, north]. */
function mapChart(parent, points, margin) {
  const [east, north] = [0, 1].map((axis) => extent(points.map((point) => point[axis])));
  const squeeze = Math.max(Math.cos((sum(north) / 2) * (Math.PI / 180)), 0.2);
  const [width, height] = [332, 280];
  const perPixel =
    margin * Math.max(((east[1] - east[0]) * squeeze) / width, (north[1] - north[0]) / height, 0.1 / height);
  const around = (ends, size) => [(sum(ends) - size) / 2, (sum(ends) + size) / 2];
  const axis = (label, domain, text) => {
    const rough = (domain[1] - domain[0]) / 6;
    return {
      label,
      domain,
      ticks: ticks(domain, rough > 20 ? 30 * Math.ceil(rough / 30) : roundStep(rough), text),
    };
  };
  return new Chart(
    parent,
    axis("Longitude", around(east, (perPixel * width) / squeeze), (value) =>
      degrees(wrapped(value), "W", "E"),
    ),
    axis("Latitude", around(north, perPixel * height), (value) =>
      Math.abs(value) > 90 ? "" : degrees(value, "S", "N"),
    ),
    WITH_COLOUR_BAR,
  );
}

/** Paint the patches as one picture, since thousands of shapes would slow the page. */
function paintPatches(chart, colourOf) {
  const canvas = Object.assign(document.createElement("canvas"), {
    width: 2 * chart.right,
    height: 2 * chart.bottom,
  });
  const pen = canvas.getContext("2d");
  pen.scale(2, 2);
  const radius = Math.min(Math.max(130 / Math.sqrt(patches.length), 2.2), 5);
  patches.forEach((corners, index) => {
    const colour = colourOf(index);
    if (!colour) return;
    const pixels = corners.map(([east, north]) => [chart.x(east), chart.y(north)]);
    pen.beginPath();
    if (pixels.length === 1) pen.arc(...pixels[0], radius, 0, 2 * Math.PI);
    else pixels.forEach((pixel) => pen.lineTo(...pixel));
    pen.closePath();
    Object.assign(pen, {
      fillStyle: colour,
      strokeStyle: pixels.length === 1 ? GREY : colour,
      lineWidth: 0.5,
    });
    pen.fill();
    pen.stroke();
  });
  add(chart.area, "image", { href: canvas.toDataURL(), width: chart.right, height: chart.bottom });
}

function drawOutlines(chart, outlines) {
  const [north, east] = outlines.map(unpack);
  chart.line(east, north, { colour: "#56637199", width: 0.6 });
}

/** A value for each patch, on colours from -limit to limit. A `power` below 1 brings out small values. */
function fieldMap(parent, values, { limit, label, power = 1, shown = patches }) {
  const chart = mapChart(parent, shown.flat(), data.mesh.columns ? 1.02 : 1.1);
  const bent = (share, exponent) => Math.sign(share) * Math.abs(share) ** exponent;
  paintPatches(
    chart,
    (index) => known(values[index]) && blend(DIVERGING, 0.5 + bent(values[index] / limit, power) / 2),
  );
  drawOutlines(chart, data.outlines.cells);
  const factor = limit < 0.05 ? 1000 ** Math.ceil(Math.log10(0.05 / limit) / 3) : 1; // keeps the numbers short
  const text = (side) => numberText(Number((factor * limit * bent(side, 1 / power)).toPrecision(2)));
  chart.colourBar(
    DIVERGING,
    [-1, -0.5, 0, 0.5, 1].map((side) => [0.5 + side / 2, text(side)]),
    factor > 1 ? `${label} × ${factor}` : label,
  );
  return chart;
}
