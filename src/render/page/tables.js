// Makes each table sortable and filterable, and draws a row's figures once they come into view.
"use strict";

function create(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function intoButton(cell, onclick) {
  return cell.appendChild(create("button", { onclick }, ...cell.childNodes));
}

function sortBy(table, heading) {
  const descending = heading.getAttribute("aria-sort") === "ascending";
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const collator = new Intl.Collator("en", { numeric: true });
  const keyed = [...table.tBodies].map((entry) => {
    const cell = entry.rows[0].cells[heading.cellIndex];
    // A number that is not finite sorts as the largest.
    const number = cell.dataset.number && Number(cell.dataset.number.replace(/.*[an].*/, "Infinity"));
    return { entry, number, text: cell.textContent };
  });
  const compare = (a, b) => a.number - b.number || collator.compare(a.text, b.text);
  keyed.sort((a, b) => !a.text - !b.text || (descending ? compare(b, a) : compare(a, b)));
  const sorted = document.createDocumentFragment();
  for (const { entry } of keyed) sorted.append(entry);
  table.append(sorted);
}

function addFilters(table) {
  const entries = [...table.tBodies].map((entry) => [entry, entry.textContent.toLowerCase()]);
  const search = create("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter" });
  const outcome = create("select", { ariaLabel: "Outcome" }, new Option("all", ""));
  const names = { bad: "failed", warning: "warnings", good: "passed", muted: "skipped" };
  for (const [tone, name] of Object.entries(names)) {
    if (entries.some(([entry]) => entry.dataset.tone === tone)) outcome.add(new Option(name, tone));
  }
  outcome.hidden = outcome.length <= 2;
  const count = create("output", { className: "muted" });
  const apply = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    for (const [entry, text] of entries) {
      const chosen = outcome.value === "" || entry.dataset.tone === outcome.value;
      entry.hidden = !chosen || !words.every((word) => text.includes(word));
    }
    count.value = `${entries.filter(([entry]) => !entry.hidden).length} of ${entries.length}`;
  };
  table.before(create("div", { className: "filters", oninput: apply }, search, outcome, count));
}

function makeExpandable(details) {
  const button = intoButton(details.parentNode.rows[0].cells[0], () => {
    details.hidden = !details.hidden;
    button.setAttribute("aria-expanded", !details.hidden);
  });
  button.setAttribute("aria-expanded", !details.hidden);
}

function drawWhenSeen() {
  const tickNames = JSON.parse(document.body.dataset.tickNames);
  const reach = [...document.querySelectorAll("[data-interval]")]
    .map((cell) => Number(cell.dataset.number))
    .filter((ratio) => ratio > 0)
    .reduce((widest, ratio) => Math.max(widest, ratio * 1.05, 1.05 / ratio), 1.1);
  const observer = new IntersectionObserver((sightings) => {
    for (const { target, isIntersecting } of sightings) {
      if (!isIntersecting) continue;
      observer.unobserve(target);
      const { chart, map, errors, interval, number } = target.dataset;
      if (chart) drawChart(target, JSON.parse(chart), tickNames);
      if (map) drawMap(target, JSON.parse(map));
      if (errors) drawHistogram(target, JSON.parse(errors));
      if (interval) drawInterval(target, Number(number), JSON.parse(interval), reach);
    }
  }, { rootMargin: "1000px" });
  for (const target of document.querySelectorAll("figure, [data-interval]")) observer.observe(target);
}

for (const table of document.querySelectorAll("table")) {
  if (table.tBodies.length > 1) addFilters(table);
  for (const heading of table.tHead.rows[0].cells) intoButton(heading, () => sortBy(table, heading));
  table.querySelectorAll(".details").forEach(makeExpandable);
}
drawWhenSeen();
