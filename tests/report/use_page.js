// Appended to a page by test_page.py: uses it as a reader would, and logs what they would see.
(async () => {
  const table = document.querySelector("table");
  const names = () => [...table.tBodies].filter((e) => !e.hidden).map((e) => e.rows[0].cells[0].textContent);
  const count = (selector) => document.querySelectorAll(selector).length;
  const enter = (selector, value) => {
    const control = document.querySelector(selector);
    control.value = value;
    control.dispatchEvent(new Event("input", { bubbles: true }));
    return names();
  };
  const seen = { names: names() };

  document.querySelectorAll('[aria-expanded="false"]').forEach((button) => button.click());
  while (count(":is(figure, [data-interval]):not(:has(svg))") > 0) await new Promise(requestAnimationFrame);
  seen.drawn = Object.fromEntries(["svg.chart", "svg.interval", ".wrong", ".mark", "img"].map((s) => [s, count(s)]));
  seen.broken = [...document.querySelectorAll("svg")].some((svg) => /NaN|undefined/.test(svg.outerHTML));
  if (count("svg.histogram") > 0) {
    const all = (selector) => [...document.querySelectorAll(selector)];
    seen.errors = {
      shades: new Set(all(".wrong, .right").map((cell) => getComputedStyle(cell).fill)).size,
      bars: count(".bar"),
      labels: all(":is(svg.map, svg.histogram) text").map((label) => label.textContent),
    };
  }

  const heading = [...table.tHead.querySelectorAll("button")].find((b) => /speed-up|latest/.test(b.textContent));
  heading.click();
  seen.rising = names();
  heading.click();
  seen.falling = names();
  seen.failed = enter("select", "bad");
  enter("select", "");
  seen.filtered = enter("input", "LSE n=16]");
  seen.background = getComputedStyle(document.body).backgroundColor;
  seen.requests = performance.getEntriesByType("resource").length;
  seen.title = document.title;
  console.log(`seen=${encodeURIComponent(JSON.stringify(seen))}`);
})();
