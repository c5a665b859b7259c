"use strict";

/* Sphinx's search, taught the library's names and the Greek letters. A result opens at its match. */

const GREEK = { alpha: "α", beta: "β", gamma: "γΓ", delta: "δΔ", epsilon: "εϵ", zeta: "ζ", eta: "η", theta: "θϑ",
  kappa: "κ", lambda: "λΛ", mu: "μµ", nu: "ν", xi: "ξ", pi: "π", rho: "ρ", sigma: "σΣ", tau: "τ", phi: "φϕΦ", chi: "χ",
  psi: "ψ", omega: "ω" };
const PACKAGE = "singular_bayes.";
const SHORTEST_MARKED = 3; // letters; a shorter word would be found inside most others

/* The index holds a formula as the names of its letters, and a function under its full name. */
function inIndexTerms(query) {
  let text = query.trim().replace(/^(sb|singular_bayes)\./, "").replace(/\(\)$/, "");
  for (const [name, letters] of Object.entries(GREEK)) {
    text = text.replace(new RegExp(`[${letters}](_?[0-9₀-₉])?`, "gu"), ` ${name} `);
  }
  return text.trim();
}

function plainFormula(tex) {
  const text = tex.slice(2, -2).replace(/\\(?:var)?([a-z]+)/g, (whole, name) => GREEK[name]?.[0] ?? (name === "log" ? name : whole));
  return /[\\{]/.test(text) ? "…" : text.replaceAll("_0", "₀");
}

function improveSearch() {
  let wanted = "";
  let isCode = false;
  let markedWords = [];
  const parse = Search._parseQuery;
  Search._parseQuery = query => {
    wanted = inIndexTerms(query);
    isCode = /[._(]|[a-z][A-Z]/.test(query);
    const [text, terms, excluded, marked, objects] = parse(wanted);
    markedWords = [...marked].filter(word => word.length >= SHORTEST_MARKED || word in GREEK);
    localStorage.removeItem("sphinx_highlight_terms"); // they travel in the link, which also works from disk
    const quoted = markedWords.filter(word => word.length >= SHORTEST_MARKED);
    return [text, terms, excluded, new Set(quoted), objects];
  };

  // Sphinx's best score is 100. A name as code spells it comes first, and a plain word after its glossary entry.
  Scorer.score = ([, title, , , score]) => {
    if (title === PACKAGE + wanted) return isCode ? 200 : 99;
    return title.endsWith(`.${wanted}`) && isCode ? 150 : score;
  };

  const toText = Search.htmlToText;
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    page.querySelectorAll(".cell, div.math, div.highlight, #jb-print-docs-body, .bd-header-article").forEach(each => each.remove());
    page.querySelectorAll("span.math").forEach(each => each.replaceWith(plainFormula(each.textContent)));
    return toText(page.documentElement.outerHTML, anchor);
  };
  // From disk a page cannot read the others, so there is nothing to quote.
  DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = location.protocol !== "file:";

  document.addEventListener("click", event => {
    const link = event.target.closest("ul.search a");
    if (link) link.search = new URLSearchParams({ words: markedWords.join(" ") });
  }, true);
}

/* Marks the words of the search that led here, once the formulas are set. Returns the best match, if any. */
function markSearchWords(article) {
  const words = new URLSearchParams(location.search).get("words")?.split(" ").filter(Boolean) ?? [];
  for (const word of words) {
    if (word.length >= SHORTEST_MARKED) _highlightText(article, word, "highlighted");
    for (const formula of word in GREEK ? article.querySelectorAll("span.math") : []) {
      if ([...GREEK[word]].some(letter => formula.textContent.includes(letter))) formula.classList.add("highlighted");
    }
  }
  const marks = [...article.querySelectorAll(".highlighted")].filter(mark => !mark.closest(".cell_input"));
  const nWordsNear = mark => words.filter(word => mark.parentElement.textContent.toLowerCase().includes(word)).length;
  const best = marks.reduce((first, next) => (nWordsNear(next) > nWordsNear(first) ? next : first), marks[0]);
  best?.closest("details")?.setAttribute("open", "");
  return best;
}

document.addEventListener("DOMContentLoaded", () => {
  if (typeof Search !== "undefined") improveSearch();
});
