// Pieces that several of the console's views share.

import { UNREACHABLE, request } from "./api.js";
import { age, fill, h } from "./dom.js";

/**
 * @typedef {import("./dom.js").Child} Child
 * @typedef {{transport: string, address: string}} Conversation
 * @typedef {{
 *   approvals: import("./approval.js").Approval[], pending: import("./queues.js").Reply[],
 *   attention: import("./queues.js").Unanswered[], actors: import("./flow.js").Actor[], mode: string, paused: boolean,
 * }} Overview
 * @typedef {{
 *   element: HTMLElement, update: (overview: Overview) => unknown, leave?: () => void,
 *   entrance?: HTMLElement, followsHealth?: boolean,
 * }} View
 */

/** A change in these fields is no reason to replace a card under the pointer. */
const UNSHOWN = ["delivered_at", "updated_at"];

/** The bridge's sentences put commands in backticks. @param {string} sentence */
export function worded(sentence) {
  return sentence.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/** With an invisible character, one command could look like another. @param {string} text */
export function revealed(text) {
  return text.replace(/\r\n/g, "\n").replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);
}

/** A view's scrolling box. With the focus on it, the arrow keys scroll. @param {string} name @param {...Child} children */
export const page = (name, ...children) => h("div", { className: `page ${name}`, tabIndex: -1 }, ...children);

/** @param {unknown} thrown */
export function alarm(thrown) {
  const { message = UNREACHABLE.message, fix = "" } = /** @type {Partial<import("./stream.js").Problem>} */ (thrown);
  return h("p", { className: "alarm", role: "alert" }, ...worded(`${message} ${fix}`));
}

/** @param {string} title @param {string} explanation @param {...Child} more */
export function vacancy(title, explanation, ...more) {
  return h("div", "vacancy", h("h2", {}, title), h("p", {}, ...worded(explanation)), ...more);
}

/** @param {string} title @param {Conversation} conversation @param {string} time @param {Child} [tag] */
export function cardHeader(title, { transport }, time, tag) {
  const when = h("time", { dateTime: time, title: new Date(time).toLocaleString() }, age(time));
  return h("header", {}, h("h2", {}, title), h("span", "tag", transport), tag, when);
}

/**
 * Buttons that rest while one of them works, and show its failure beneath.
 * @param {...(false | [label: string, act: () => unknown, className?: string])} choices
 */
export function actions(...choices) {
  const [row, outcome] = [h("div", "actions"), h("div")];
  /** @param {() => unknown} act @param {MouseEvent} click */
  async function run(act, click) {
    // The second half of a double click may land on the next card, which nobody has read.
    if (row.ariaBusy === "true" || click.detail > 1) return;
    row.ariaBusy = "true";
    fill(outcome);
    try {
      await act();
    } catch (problem) {
      fill(outcome, alarm(problem));
    }
    row.ariaBusy = "false";
  }
  for (const [label, act, className = ""] of choices.filter((choice) => choice !== false)) {
    row.appendChild(h("button", { type: "button", className }, label)).addEventListener("click", (click) => run(act, click));
  }
  return h("footer", {}, row, outcome);
}

/**
 * Returns a function that makes `parent` show a list. An item that has not changed keeps its
 * element, and with it the focus and anything typed.
 * @template Item
 * @param {HTMLElement} parent
 * @param {(item: Item) => HTMLElement} draw
 * @param {HTMLElement} [whenEmpty]
 */
export function liveList(parent, draw, whenEmpty) {
  /** @type {Map<string, HTMLElement>} */
  let drawn = new Map();
  /** @param {Item[]} items */
  return (items) => {
    const hadFocus = parent.contains(document.activeElement);
    const keys = items.map((item) => JSON.stringify(item, (field, value) => (UNSHOWN.includes(field) ? null : value)));
    drawn = new Map(keys.map((key, index) => [key, drawn.get(key) ?? draw(items[index])]));
    const wanted = items.length === 0 && whenEmpty ? [whenEmpty] : [...drawn.values()];
    const kept = /** @type {Set<Element>} */ (new Set(wanted));
    for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
    wanted.forEach((element, index) => parent.children[index] === element || parent.insertBefore(element, parent.children[index] ?? null));
    const around = parent.closest("[tabindex]");
    if (hadFocus && !parent.contains(document.activeElement) && around instanceof HTMLElement) around.focus();
  };
}

/** A picture, or a link that saves the file. @param {string} route @param {string} path */
export function file(route, path) {
  const name = path.split("/").pop() ?? path;
  const load = async () => URL.createObjectURL(await (await request(route)).blob());
  const element = h("span", "file");
  const gone = () => fill(element, h("span", "reference", `${name} is no longer kept`));
  /** @param {string} href */
  function save(href) {
    h("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
  }
  const button = h("button", { type: "button", onclick: () => load().then(save, gone) }, name);
  element.append(button);
  /** @param {string} src */
  function show(src) {
    const onload = () => URL.revokeObjectURL(src);
    fill(button, h("img", { src, alt: name, onload, onerror: () => fill(button, name) }));
  }
  if (/\.(png|jpe?g|gif|webp)$/i.test(name)) load().then(show, gone);
  return element;
}
