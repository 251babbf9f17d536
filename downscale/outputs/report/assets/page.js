// Draw the figures, and answer the reader's clicks.

const stationChoice = document.getElementById("station-choice");
const spanChoice = document.getElementById("span-choice");

function drawFigures(drawings, ...settings) {
  for (const parent of document.querySelectorAll("[data-figure]")) {
    const [name, ...details] = parent.dataset.figure.split(":");
    if (!drawings[name]) continue;
    parent.replaceChildren();
    drawings[name](parent, ...details, ...settings);
  }
}

function drawStation() {
  drawFigures(STATION_FIGURES, Number(stationChoice.value), Number(spanChoice.value));
}

/** Sort by the first number in each cell, or by the names in the first column. Blanks go last. */
function sortTable(table, heading) {
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const names = new Intl.Collator("en", { numeric: true });
  const rows = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[heading.cellIndex].textContent;
    return { row, text, number: parseFloat(text.replaceAll("−", "-").replaceAll(",", "")) };
  });
  const byName = (a, b) => direction * names.compare(a.text, b.text);
  const byNumber = (a, b) => known(b.number) - known(a.number) || direction * (a.number - b.number) || 0;
  table.tBodies[0].append(...rows.sort(heading.cellIndex ? byNumber : byName).map(({ row }) => row));
}

function makeSortable(table) {
  for (const heading of table.tHead.rows[0].cells) {
    const text = heading.textContent;
    heading.replaceChildren();
    add(heading, "button", { type: "button" }, text);
    heading.addEventListener("click", () => sortTable(table, heading));
  }
}

data.ids.forEach((id, station) => add(stationChoice, "option", { value: station }, id));
stationChoice.value = data.opensOn;
for (const days of data.stepHours < 24 ? [7, 14, 30] : [30, 90, 365])
  add(spanChoice, "option", { value: days }, `${days} days`);
add(spanChoice, "option", { value: 0 }, "all");
spanChoice.selectedIndex = 1;
for (const choice of [stationChoice, spanChoice]) choice.addEventListener("change", drawStation);

document.addEventListener("click", ({ target }) => {
  const station = target.closest("[data-station]")?.dataset.station;
  if (station === undefined) return;
  stationChoice.value = station;
  drawStation();
  document.getElementById("station").scrollIntoView();
});

makeSortable(document.getElementById("station-table"));
drawFigures(NETWORK_FIGURES);
drawStation();
