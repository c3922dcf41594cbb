// Saving a chart: as an SVG with its title and legend, in the light theme's colours, or its data as CSV.

function svgElement(name, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
}

function standaloneSvg(figure) {
  const [svg, entries] = [figure.querySelector("svg").cloneNode(true), all(".legend li", figure)];
  const [title, line, plot] = [figure.querySelector("figcaption").textContent, 15, svg.viewBox.baseVal];
  const longest = Math.max(title.length * 7.5, ...entries.map((entry) => 30 + entry.textContent.length * 6));
  const [width, height] = [Math.max(plot.width + 20, longest + 20), plot.height + line * (entries.length + 3)];
  const font = { "font-family": "sans-serif", "font-size": 11, fill: "#1d232b" };
  svg.prepend(svgElement("rect", { x: -10, y: -2 * line, width, height, fill: "#fff" }));
  svg.append(svgElement("text", { ...font, x: 0, y: -10, "font-size": 12, "font-weight": "bold" }, title));
  entries.forEach((entry, place) => {
    const y = plot.height + line * (place + 0.8);
    svg.append(svgElement("rect", { x: 0, y: y - 6, width: 14, height: 4, fill: entry.dataset.colour }));
    svg.append(svgElement("text", { ...font, x: 20, y }, entry.textContent));
  });
  const size = { viewBox: `-10 ${-2 * line} ${width} ${height}`, width: `${width}pt`, height: `${height}pt` };
  for (const [name, value] of Object.entries({ ...size, "stroke-linejoin": "round" })) svg.setAttribute(name, value);
  return new XMLSerializer().serializeToString(svg);
}

function saveChart({ target }) {
  const kind = target.dataset?.save;
  if (!kind) return;
  const figure = target.closest("figure");
  const [text, type] = kind === "svg" ? [standaloneSvg(figure), "image/svg+xml"] : [figure.dataset.csv, "text/csv"];
  const name = figure.querySelector("figcaption").textContent.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ["chart"];
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href, download: `${name.join("-").slice(0, 80)}.${kind}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

document.addEventListener("click", saveChart);
