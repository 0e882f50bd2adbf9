// Draws charts and intervals as SVG. Users' text only ever goes in as text nodes.
"use strict";

function draw(parent, tag, attributes, text) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  if (text !== undefined) shape.textContent = text;
  return parent.appendChild(shape);
}

function canvas(parent, width, height, kind) {
  const viewBox = `0 0 ${width} ${height}`;
  return draw(parent, "svg", { width, height, viewBox, class: kind, role: "img" });
}

const UNITS = {
  ms: [[1e3, " s"], [1, " ms"], [1e-3, " µs"], [1e-6, " ns"]],
  bytes: [[1e9, " GB"], [1e6, " MB"], [1e3, " kB"], [1, " B"]],
  x: [[1, "×"]],
};

function withUnit(value, unit) {
  const steps = UNITS[unit] ?? [[1, ""]];
  const [size, name] = steps.find(([least]) => Math.abs(value) >= least) ?? steps.at(-1);
  const rounded = Number((value / size).toPrecision(4));
  const tiny = rounded !== 0 && Math.abs(rounded) < 1e-3;
  return value === 0 ? "0" : (tiny ? rounded.toExponential() : rounded) + name;
}

// Maps values onto the pixels from `start` to `end`, and picks round ticks.
function makeAxis(values, logarithmic, start, end) {
  const warp = logarithmic ? Math.log10 : (value) => value;
  let low = warp(values.reduce((a, b) => Math.min(a, b)));
  let high = warp(values.reduce((a, b) => Math.max(a, b)));
  const margin = Math.max((high - low) * 0.05, Math.abs(high) * 0.002) || 1;
  low -= margin;
  high += margin;
  const rough = (high - low) / 5;
  const decade = 10 ** Math.floor(Math.log10(rough));
  let step = [1, 2, 5, 10].find((factor) => factor * decade >= rough) * decade;
  if (logarithmic) step = high - low > 2 ? Math.ceil(step) : 1 / 3;
  const ticks = [];
  for (let i = Math.ceil(low / step); i * step <= high && ticks.length < 12; ++i) {
    ticks.push(logarithmic ? Number((10 ** (i * step)).toPrecision(1)) : i * step);
  }
  return { ticks, place: (value) => start + ((warp(value) - low) / (high - low)) * (end - start) };
}

// Labels take the first of two rows above the plot that has room. One that fits neither is a tooltip.
function drawMarks(svg, marks, x, box) {
  const rowEnds = [0, 0];
  for (const { x: run, label, tone } of [...marks].sort((a, b) => a.x - b.x)) {
    const at = x.place(run);
    const group = draw(svg, "g", { class: tone });
    draw(group, "title", {}, label);
    const width = 6.5 * label.length;
    const left = Math.min(at - width / 2, box.right + 25 - width);
    const row = rowEnds.findIndex((end) => end <= left);
    draw(group, "line", { class: "mark", x1: at, x2: at, y1: box.top, y2: box.bottom });
    if (row < 0) continue;
    rowEnds[row] = left + width + 4;
    draw(group, "text", { x: left + width / 2, y: box.top - 3 - 12 * row, "text-anchor": "middle" }, label);
  }
}

function drawChart(figure, chart, tickNames) {
  const box = { left: 70, right: 530, top: 32, bottom: 200 };
  const series = chart.series
    .map(({ name, x, y }) => ({ name, points: x.map((at, i) => [at, y[i]]) }))
    .map((one) => ({ ...one, points: one.points.filter((point) => point.every(Number.isFinite)) }));
  const all = series.flatMap((one) => one.points);
  if (all.length === 0) return;
  const xs = [...new Set(all.map(([at]) => at))].sort((a, b) => a - b);
  const x = makeAxis(tickNames.length > 0 ? [0, tickNames.length - 1] : xs, chart.logarithmic, box.left, box.right);
  const y = makeAxis(all.map(([, value]) => value), chart.logarithmic, box.bottom, box.top);
  const nameOf = (at) => tickNames[at] ?? at;
  const svg = canvas(figure, 560, 240, "chart");

  for (const tick of y.ticks) {
    const at = y.place(tick);
    draw(svg, "line", { class: "grid", x1: box.left, x2: box.right, y1: at, y2: at });
    const label = withUnit(tick, chart.unit);
    draw(svg, "text", { x: box.left - 6, y: at + 4, "text-anchor": "end" }, label);
  }
  const inData = (tick) => Number.isInteger(tick) && (tick in tickNames || (tick >= xs[0] && tick <= xs.at(-1)));
  for (const tick of chart.logarithmic && xs.length <= 8 ? xs : x.ticks.filter(inData)) {
    const label = String(nameOf(tick)).slice(0, 10);
    draw(svg, "text", { x: x.place(tick), y: box.bottom + 16, "text-anchor": "middle" }, label);
  }
  draw(svg, "text", { x: 300, y: box.bottom + 34, "text-anchor": "middle" }, chart.xLabel);
  drawMarks(svg, chart.marks, x, box);
  series.forEach(({ name, points }, index) => {
    if (points.length === 0) return;
    const group = draw(svg, "g", { class: `series-${index}` });
    if (name) draw(group, "text", { x: box.left + 100 * index, y: 13 }, `● ${name}`);
    // A run that is missing leaves a gap.
    const lines = [];
    points.forEach(([a, b], i) => {
      if (i === 0 || (tickNames.length > 0 && a - points[i - 1][0] > 1)) lines.push([]);
      lines.at(-1).push([x.place(a), y.place(b)]);
    });
    if (chart.joined) for (const line of lines) draw(group, "polyline", { points: line.join(" ") });
    for (const [a, b] of points) {
      const dot = draw(group, "circle", { cx: x.place(a), cy: y.place(b), r: 2.5 });
      draw(dot, "title", {}, `${nameOf(a)}: ${withUnit(b, chart.unit)}`);
    }
  });
}

// The speed-up and its interval on a logarithmic scale from 1/reach to reach, with a rule at 1.
function drawInterval(cell, speedup, ends, reach) {
  const place = (ratio) => {
    const share = Math.log(ratio === "inf" ? Infinity : ratio) / Math.log(reach);
    return 50 + 46 * Math.max(-1, Math.min(1, share || 0));
  };
  const svg = canvas(cell, 100, 14, "interval");
  draw(svg, "line", { class: "grid", x1: 50, x2: 50, y1: 0, y2: 14 });
  draw(svg, "line", { class: "range", x1: place(ends[0]), x2: place(ends[1]), y1: 7, y2: 7 });
  draw(svg, "circle", { cx: place(speedup), cy: 7, r: 2.5 });
}
