"use strict";

const CONFIG = { displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };

// A figure is drawn when it is first shown, since Plotly can't measure hidden text.
function draw(figure) {
  const plot = figure.querySelector(".plot");
  if (plot.data) return;
  const { data, layout } = JSON.parse(plot.dataset.figure);
  Plotly.newPlot(plot, data, layout, CONFIG);
}

for (const section of document.querySelectorAll(".figures")) {
  const tabs = [...section.querySelectorAll(".tab")];
  const figures = [...section.querySelectorAll("figure")];
  tabs.forEach((tab, chosen) =>
    tab.addEventListener("click", () => {
      tabs.forEach((other) => other.setAttribute("aria-pressed", other === tab));
      figures.forEach((figure, place) => (figure.hidden = place !== chosen));
      draw(figures[chosen]);
    }),
  );
  setTimeout(draw, 0, figures[0]);
}

const body = document.querySelector("#rows tbody");
const rows = [...body.rows];
const search = document.getElementById("search");
const method = document.getElementById("method");

function filter() {
  const wanted = search.value.trim().toLowerCase();
  const matches = (cell) => !cell.dataset.value && cell.textContent.toLowerCase().includes(wanted);
  for (const row of rows) {
    row.hidden = !(["", row.dataset.method].includes(method.value) && [...row.cells].some(matches));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById("matches").textContent = `${shown} of ${rows.length} rows`;
}

// Rows with no number go last, in either direction.
function sort(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const collator = new Intl.Collator(undefined, { numeric: true });
  const order = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (!a.dataset.value) return sign * collator.compare(a.textContent, b.textContent);
    const [x, y] = [Number(a.dataset.value), Number(b.dataset.value)];
    return Number.isNaN(x) - Number.isNaN(y) || sign * (x - y) || 0;
  };
  body.append(...[...rows].sort(order));
}

search.addEventListener("input", filter);
method.addEventListener("change", filter);
for (const heading of document.querySelectorAll("#rows th")) {
  heading.addEventListener("click", () => sort(heading));
}
filter();
