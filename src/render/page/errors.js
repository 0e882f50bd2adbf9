// Draws where an output is wrong, and how its errors are spread. See ErrorMap for the bins.
"use strict";

const BIN_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOP";
const LIMIT_BIN = 8; // the last one that is within the limit
const LAST_BIN = BIN_LETTERS.length - 1;

const binEnd = (bin) => Number((10 ** ((bin - LIMIT_BIN) / 4)).toPrecision(2));
const edgeLabel = (bin) => (bin > LIMIT_BIN + 12 ? `1e${(bin - LIMIT_BIN) / 4}` : String(binEnd(bin)));

function binText(bin) {
  if (bin === LAST_BIN) return "over 1e8 times the limit, or not finite";
  return `${bin === 0 ? 0 : binEnd(bin - 1)} to ${binEnd(bin)} times the limit`;
}

// Blue within the limit. Beyond it, yellow to dark red over the bins from `low` to `high`.
function shadeOf(bin, low, high) {
  if (bin <= LIMIT_BIN) return `hsl(212 55% ${95 - 3.5 * bin}%)`;
  const share = high > low ? Math.min(1, Math.max(0, (bin - low) / (high - low))) : 1;
  return `hsl(${48 - 58 * share} 92% ${68 - 38 * share}%)`;
}

// The first index of one of `cells` even cells.
const startOf = (cell, cells, size) => Math.ceil((cell * size) / cells);

function spanOf(cell, cells, size) {
  const [first, last] = [startOf(cell, cells, size), startOf(cell + 1, cells, size) - 1];
  return first === last ? `${first}` : `${first} to ${last}`;
}

function drawMapAxes(svg, map, box, cell) {
  const [down, across] = [map.cells.length, map.cells[0].length];
  for (let i = 0; i < across; i += Math.ceil(48 / cell.width)) {
    const at = { x: box.left + (i + 0.5) * cell.width, y: box.bottom + 14, "text-anchor": "middle" };
    draw(svg, "text", at, startOf(i, across, map.columns));
  }
  for (let i = 0; i < down; i += Math.ceil(22 / cell.height)) {
    const at = { x: box.left - 5, y: box.top + (i + 0.5) * cell.height + 4, "text-anchor": "end" };
    draw(svg, "text", at, startOf(i, down, map.rows));
  }
  draw(svg, "text", { x: (box.left + box.right) / 2, y: box.bottom + 29, "text-anchor": "middle" }, map.across ?? "");
  draw(svg, "text", { x: 0, y: box.top - 7 }, map.down ?? "");
}

function drawHatch(parent, x, y, width, height) {
  return draw(parent, "line", { class: "hatch", x1: x, y1: y + height, x2: x + width, y2: y, opacity: 0.4 });
}

// `entries` are [colour, label]. No colour stands for hatching.
function drawLegend(svg, entries, x, y) {
  const legend = draw(svg, "g", { class: "legend" });
  entries.forEach(([fill, label], i) => {
    draw(legend, "rect", { x, y: y + 16 * i, width: 12, height: 12, fill: fill ?? "none", class: "key" });
    if (!fill) drawHatch(legend, x, y + 16 * i, 12, 12);
    draw(legend, "text", { x: x + 17, y: y + 16 * i + 10 }, label);
  });
}

function drawMap(figure, map) {
  if (!map.cells?.[0]) return;
  const [down, across] = [map.cells.length, map.cells[0].length];
  const cell = { width: Math.min(24, Math.floor(400 / across)), height: Math.min(24, Math.floor(192 / down)) };
  const box = { left: 56, top: 22, right: 56 + across * cell.width, bottom: 22 + down * cell.height };
  const bins = (map.shades ?? []).map((row) => [...row].map((letter) => BIN_LETTERS.indexOf(letter)));
  const beyond = bins.flat().filter((bin) => bin > LIMIT_BIN);
  const [low, high] = [Math.min(...beyond), Math.max(...beyond)];
  const shareShade = (ninths) => shadeOf(LIMIT_BIN + ninths, LIMIT_BIN + 1, LIMIT_BIN + 9);

  const steps = beyond.length > 0 ? [0, 1, 2, 3, 4].map((i) => Math.round(high - ((high - low) * i) / 4)) : [];
  const keys = bins.length > 0
    ? [...new Set([...steps, LIMIT_BIN, 4, 0])].map((bin) => [
      shadeOf(bin, low, high), bin === LAST_BIN ? "over 1e8" : `up to ${binEnd(bin)}`])
    : [[shareShade(9), "all wrong"], [shareShade(5), "half wrong"], [shareShade(1), "few wrong"]];
  const isBlank = (row, j) => [...row].some((mark, i) => mark === "." && (bins[j]?.[i] ?? -1) < 0);
  if (map.cells.some(isBlank)) keys.push(["none", "right"]);
  if (map.cells.some((row) => row.includes("?"))) keys.push([null, "not checked"]);
  const svg = canvas(figure, box.right + 125, Math.max(box.bottom + 36, box.top + 16 * keys.length), "map");

  map.cells.forEach((row, j) => {
    [...row].forEach((mark, i) => {
      const [x, y] = [box.left + i * cell.width, box.top + j * cell.height];
      const bin = bins[j]?.[i] ?? -1;
      if (mark === "?") drawHatch(svg, x, y, cell.width, cell.height);
      if (mark === "?" || (mark === "." && bin < 0)) return;
      const fill = bin >= 0 ? shadeOf(bin, low, high) : shareShade(Number(mark));
      const shape = draw(svg, "rect", { class: mark === "." ? "right" : "wrong", x, y, ...cell, fill });
      const place = `[${spanOf(j, down, map.rows)}, ${spanOf(i, across, map.columns)}]`;
      draw(shape, "title", {}, `${place}: ${bin >= 0 ? binText(bin) : "wrong"}`);
    });
  });
  draw(svg, "rect", { class: "key", x: box.left, y: box.top, width: box.right - box.left, height: box.bottom - box.top, fill: "none" });
  drawMapAxes(svg, map, box, cell);
  drawLegend(svg, keys, box.right + 14, box.top);
}

// Counts on a logarithmic scale, so that a few wrong elements show beside many right ones.
function drawHistogram(figure, sides) {
  const box = { left: 56, right: 420, top: 22, bottom: 180 };
  const bins = Math.max(LIMIT_BIN + 5, ...sides.map((counts) => counts.length));
  const decades = Math.max(1, Math.ceil(Math.log10(Math.max(1, ...sides.flat()))));
  const step = (box.right - box.left) / bins;
  const top = (count) => box.bottom - ((Math.log10(count) + 0.3) / (decades + 0.3)) * (box.bottom - box.top);
  const svg = canvas(figure, 440, 216, "histogram");
  for (let power = 0; power <= decades; ++power) {
    const y = top(10 ** power);
    draw(svg, "line", { class: "grid", x1: box.left, x2: box.right, y1: y, y2: y });
    draw(svg, "text", { x: box.left - 5, y: y + 4, "text-anchor": "end" }, power > 4 ? `1e${power}` : 10 ** power);
  }
  for (let bin = 0; bin < bins; bin += 4) {
    draw(svg, "text", { x: box.left + (bin + 1) * step, y: box.bottom + 14, "text-anchor": "middle" }, edgeLabel(bin));
  }
  draw(svg, "text", { x: (box.left + box.right) / 2, y: box.bottom + 29, "text-anchor": "middle" }, "error / limit");
  const limit = box.left + (LIMIT_BIN + 1) * step;
  draw(draw(svg, "g", { class: "bad" }), "line", { class: "mark", x1: limit, x2: limit, y1: box.top, y2: box.bottom });
  sides.forEach((counts, side) => {
    if (counts.length === 0) return;
    const name = ["candidate", "original"][side];
    const group = draw(svg, "g", { class: `series-${side}` });
    draw(group, "text", { x: box.left + 100 * side, y: 13 }, `● ${name}`);
    counts.forEach((count, bin) => {
      if (count === 0) return;
      const bar = { class: "bar", x: box.left + (bin + 0.08 + 0.42 * side) * step, y: top(count), width: 0.42 * step };
      draw(draw(group, "rect", { ...bar, height: box.bottom - bar.y }), "title", {}, `${name}: ${count} at ${binText(bin)}`);
    });
  });
}
