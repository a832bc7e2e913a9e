// Markdown, as parsed by the service, and diffs.

import { h } from "./dom.js";

/** @typedef {string | [string, string] | null} Token Text, an element's start, or its end. */

/** @type {(keyof HTMLElementTagNameMap)[]} */
const ELEMENTS = ["p", "h3", "blockquote", "ul", "li", "table", "thead", "tr", "td", "em", "strong", "s", "code", "hr"];

/**
 * @param {string} text
 * @param {Token[] | null | undefined} tokens
 * @param {boolean} [hasLiveLinks]
 */
export function prose(text, tokens, hasLiveLinks = false) {
  const root = h("div", "prose", !tokens && text && h("p", {}, text));
  /** @type {HTMLElement} */
  let parent = root;
  for (const token of tokens ?? []) {
    if (token === null) parent = parent.parentElement ?? root;
    else if (typeof token !== "string") parent = parent.appendChild(opened(...token, hasLiveLinks));
    else if (parent.className === "diff") parent.append(diffLines(token));
    else parent.append(token);
  }
  return root;
}

/** @param {string} name @param {string} detail @param {boolean} hasLiveLinks */
function opened(name, detail, hasLiveLinks) {
  if (name === "link" && hasLiveLinks && /^https?:\/\//i.test(detail)) {
    return h("a", { href: detail, title: detail, target: "_blank", rel: "noreferrer" });
  }
  if (name === "pre") return h("pre", detail === "diff" ? "diff" : "code");
  if (name === "ol") return h("ol", { start: Number(detail) });
  const known = ELEMENTS.find((element) => element === name);
  return known ? h(known) : h("span", name);
}

/** One element for each run of lines of a kind. @param {string} diff */
export function diffLines(diff) {
  const runs = document.createDocumentFragment();
  const kinds = /(?<hunk>(?:^(?:@@|\*\*\* |--- .*\n\+\+\+ ).*\n?)+)|(?<added>(?:^\+.*\n?)+)|(?<removed>(?:^-(?!-- .*\n\+\+\+ ).*\n?)+)/gm;
  let done = 0;
  for (const { 0: lines, index, groups = {} } of diff.matchAll(kinds)) {
    if (index > done) runs.append(h("span", {}, diff.slice(done, index)));
    runs.append(h("span", Object.keys(groups).find((kind) => groups[kind]) ?? "", lines));
    done = index + lines.length;
  }
  if (done < diff.length) runs.append(h("span", {}, diff.slice(done)));
  return runs;
}
