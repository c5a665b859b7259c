"use strict";

/* Saving from disk. There the download attribute is ignored, so each file has a script that hands over its text. */

function saveFile(name, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
}

function saveInsteadOfShowing(event) {
  const link = event.target.closest('a[href*="_sources/"], a[href$="claims.json"], a[href$=".cff"]');
  if (link && location.protocol === "file:") {
    event.preventDefault();
    document.head.append(Object.assign(document.createElement("script"), { src: `${link.href}.js` }));
  }
}

/* Whatever scrolls sideways says so, and can be reached by the keyboard. */

function markScrolling() {
  const boxes = ".pst-scrollable-table-container, .image-reference, pre, div.math > mjx-container";
  const found = [...document.querySelectorAll(`.bd-article :is(${boxes})`)];
  found.forEach(box => box.classList.remove("scrolls")); // the cue itself changes the width
  const scrolls = found.map(box => box.scrollWidth > box.clientWidth + 1);
  found.forEach((box, place) => {
    box.classList.toggle("scrolls", scrolls[place]);
    if (scrolls[place]) box.tabIndex = 0;
  });
}

/* Printed sentences wrap. Printed columns would be torn apart by that, so they scroll. */

function markColumns() {
  for (const output of document.querySelectorAll(".cell_output pre, .highlight-text pre")) {
    output.classList.toggle("columns", /\S {2,}\S/.test(output.textContent));
  }
}

/* Formulas and explorers take their size late, and would push the target of a link out of view. */

function holdInView(target, article, block) {
  const observer = new ResizeObserver(() => target.scrollIntoView({ block, behavior: "instant" }));
  observer.observe(article);
  for (const kind of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(kind, () => observer.disconnect(), { once: true, capture: true });
  }
}

/* What the theme leaves unnamed, or names differently for the eye and the ear. */

function nameControls() {
  const each = (selector, change) => document.querySelectorAll(selector).forEach(change);
  each(".has-children > details > summary", summary => summary.setAttribute("aria-label", "Show its pages"));
  each(".search-button-field, details.hide > summary", button => button.removeAttribute("aria-label"));
  each(".theme-switch-button", button => button.setAttribute("aria-label", "Color mode: light, dark or system settings"));
  each(".citation-list > .citation", entry => entry.setAttribute("role", "listitem"));
  // Some screen readers take no MathML for a column's name.
  each("th p:has(> .math:only-child)", header => {
    if (header.childNodes.length === 1) {
      header.append(Object.assign(document.createElement("span"), { className: "visually-hidden", textContent: header.textContent }));
    }
  });
  each(".sidebar-primary-items__start > :first-child", logo => {
    logo.setAttribute("role", "navigation");
    logo.setAttribute("aria-label", "Home");
  });
}

/* The keyboard's place survives a drawer and a copy button. */

let afterDrawer = null; // what takes the focus when the open drawer closes

function followDrawer(event) {
  afterDrawer = event.target.closest(".primary-toggle, .secondary-toggle") ?? afterDrawer;
  const link = event.target.closest('dialog[open] a[href^="#"]');
  if (link) {
    afterDrawer = document.getElementById(decodeURIComponent(link.hash.slice(1)));
    afterDrawer?.setAttribute("tabindex", "-1");
    link.closest("dialog").close();
  }
}

function leaveDrawer() {
  const next = afterDrawer;
  afterDrawer = null;
  setTimeout(() => next?.focus()); // once the theme has put the drawer's contents back
}

function keepFocusOnCopyButton(event) {
  const button = event.target.closest(".copybtn");
  if (button) setTimeout(() => button.focus({ preventScroll: true })); // copying borrows the focus
}

for (const handler of [saveInsteadOfShowing, followDrawer, keepFocusOnCopyButton]) {
  document.addEventListener("click", handler, true);
}
document.addEventListener("close", leaveDrawer, true);
document.addEventListener("toggle", markScrolling, true);
document.addEventListener("DOMContentLoaded", () => {
  markColumns();
  document.querySelector(".btn-download-source-button")?.setAttribute("download", "");
});
addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  const article = document.querySelector(".bd-article") ?? document.body;
  const match = markSearchWords(article);
  const anchor = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  // On a reload, or on going back, the browser restores the reader's own place.
  const isArrival = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  if (isArrival && (anchor || match)) holdInView(anchor ?? match, article, anchor ? "start" : "center");
  new ResizeObserver(markScrolling).observe(article);
  markScrolling();
  nameControls();
  document.body.classList.add("laid-out");
});
