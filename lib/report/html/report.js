"use strict";

/** @param {HTMLTableCellElement} heading */
function sortBy(heading) {
  const table = /** @type {HTMLTableElement} */ (heading.closest("table"));
  const before = heading.getAttribute("aria-sort");
  // The largest figures come first, and words from A.
  const descends = before === null ? heading.classList.contains("number") : before === "ascending";
  for (const other of table.querySelectorAll("th")) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descends ? "descending" : "ascending");

  const { compare } = new Intl.Collator("en", { numeric: true });
  const [body] = table.tBodies;
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: cell.dataset.key ?? cell.querySelector("details")?.lastChild?.textContent ?? cell.textContent ?? "" };
  });
  keyed.sort((a, b) => (descends ? compare(b.key, a.key) : compare(a.key, b.key)));
  for (const { row } of keyed) body.append(row);
}

for (const heading of document.querySelectorAll("th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  button.onclick = () => sortBy(heading);
  heading.append(button);
}

if (parent !== window) {
  // In a frame, a link would be taken as one to the page around it.
  for (const link of document.querySelectorAll("a")) {
    link.onclick = (event) => {
      event.preventDefault();
      const section = document.getElementById(link.hash.slice(1));
      section?.focus({ preventScroll: true });
      section?.scrollIntoView();
    };
  }
}

// markeb's own page cannot look inside its frame. It wants no second scroll bar, and compiles a point that is chosen.
if (parent !== window && window.name === "markeb-page") {
  document.body.classList.add("framed-by-page");
  for (const point of document.querySelectorAll("circle")) {
    if (point.dataset.bytes) point.onclick = () => parent.postMessage({ markebPoint: Number(point.dataset.bytes) }, "*");
  }
  const root = document.documentElement;
  const tellHeight = () => parent.postMessage({ markebReportHeight: root.offsetHeight }, "*");
  new ResizeObserver(tellHeight).observe(root);
  tellHeight(); // A frame that is out of sight observes nothing.
}
