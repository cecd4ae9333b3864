// Draws charts with the report's own script. Plotly is large, so a page with no chart does not load it.

let plotly;

function load(src) {
  return new Promise((onload) => document.head.append(Object.assign(document.createElement("script"), { src, onload })));
}

export async function draw(root) {
  if (root.querySelector(".chart")) await (plotly ??= load("/shared/plotly.js"));
  drawReport(root);
}

export function erase(root) {
  for (const chart of root.querySelectorAll(".js-plotly-plot")) Plotly.purge(chart);
}
