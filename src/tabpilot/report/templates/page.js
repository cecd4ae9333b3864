// Draws the charts and threshold sliders under an element.
function drawReport(root) {
  for (const box of root.querySelectorAll(".chart")) {
    const chart = JSON.parse(box.dataset.chart);
    Plotly.newPlot(box, chart.data, chart.layout, { displayModeBar: false, responsive: true });
  }
  for (const box of root.querySelectorAll(".slider")) {
    const rows = JSON.parse(box.dataset.rows), input = box.querySelector("input");
    const count = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });
    const share = (part, whole) => (whole > 0 ? (100 * part / whole).toFixed(1) + "%" : "undefined");
    const show = () => {
      const [threshold, tp, fp, fn, tn] = rows[input.value];
      const texts = {
        threshold: +threshold.toPrecision(4), tp: count(tp), fp: count(fp), fn: count(fn), tn: count(tn),
        precision: share(tp, tp + fp), recall: share(tp, tp + fn), specificity: share(tn, tn + fp),
        accuracy: share(tp + tn, tp + fp + fn + tn),
      };
      for (const cell of box.querySelectorAll("[data-show]")) cell.textContent = texts[cell.dataset.show];
    };
    input.addEventListener("input", show);
    box.querySelector("button").addEventListener("click", () => { input.value = input.defaultValue; show(); });
    show();
  }
}

// Paper is narrower than the screen and gives no time to draw again, so the drawings are scaled to fit.
addEventListener("beforeprint", () => {
  for (const svg of document.querySelectorAll(".chart .main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
  }
  for (const details of document.querySelectorAll("details.printed")) details.open = true;
});
addEventListener("afterprint", () => {
  for (const svg of document.querySelectorAll(".chart .main-svg")) svg.removeAttribute("viewBox");
});
