// What waits for the operator: replies to review, approvals, and messages that were not answered.

import { get, post } from "./api.js";
import { drawApproval } from "./approval.js";
import { fill, h } from "./dom.js";
import { actions, alarm, cardHeader, file, liveList, page, vacancy, worded } from "./parts.js";

/**
 * @typedef {import("./parts.js").Conversation} Conversation
 * @typedef {{
 *   id: number, conversation: Conversation, kind: string, state: string, text: string,
 *   file: {path: string} | null, error: string | null, created_at: string,
 * }} Reply
 * @typedef {{
 *   key: string, conversation: Conversation, text: string, quoted: {text: string}[], sent_at: string,
 *   attachments: {kind: string}[], problem: import("./stream.js").Problem,
 * }} Unanswered
 * @typedef {{range: {start: number, end: number}, style: string | {link?: {url: string}}}} Span
 */

const CONFIRM = { confirm: true };

/** One message as its chat will show it. Spans count bytes. @param {{text: string, spans: Span[]}} message */
function drawStyled({ text, spans }) {
  const bytes = new TextEncoder().encode(text);
  const cuts = [...new Set([0, bytes.length, ...spans.flatMap(({ range }) => [range.start, range.end])])].sort((a, b) => a - b);
  const pieces = cuts.slice(1).flatMap((end, index) => {
    const over = spans.filter(({ range }) => range.start <= cuts[index] && end <= range.end);
    const names = over.map(({ style }) => `as-${typeof style === "string" ? style : Object.keys(style)[0]}`);
    const words = new TextDecoder().decode(bytes.subarray(cuts[index], end));
    // The reviewer has to see where a link leads.
    const [url] = over.flatMap(({ style, range }) => (typeof style !== "string" && style.link && range.end === end ? [style.link.url] : []));
    return [h("span", names.join(" "), words), url && url !== words && h("span", "target", url)];
  });
  return h("div", "bubble", ...pieces);
}

/** @param {Reply} reply */
function drawReply(reply) {
  const { id, state, kind } = reply;
  const body = h("div", "stack");
  const reading = h("div", "stack");
  const editor = h("textarea", { value: reply.text, rows: 8, "aria-label": "The reply, as Markdown" });
  const save = () => (editor.value === reply.text ? fill(body, reading) : post(`/pending/${id}/edit`, { text: editor.value }));
  const editing = h("div", "stack", editor, actions(["Save", save, "primary"], ["Cancel", () => fill(body, reading)]));
  function edit() {
    fill(body, editing);
    editor.focus();
  }
  /** @param {import("./dom.js").Child[]} messages */
  function offer(messages) {
    const buttons = actions(
      [state === "pending" ? "Send" : "Send again", () => post(`/pending/${id}/send`, CONFIRM), "primary"],
      kind !== "approval" && ["Edit", edit],
      ["Discard", () => post(`/pending/${id}/discard`), "quiet"],
    );
    fill(reading, ...messages, reply.file && h("div", "attachments", file(`/replies/${id}/file`, reply.file.path)), buttons);
  }
  get(`/pending/${id}/preview`).then(
    ({ messages }) => offer(messages.map(drawStyled)),
    (problem) => offer([alarm(problem), h("div", "bubble", reply.text)]),
  );
  body.append(reading);
  const tag = state !== "pending" && h("span", "tag denied", state === "failed" ? "not sent" : "may have been sent");
  const title = `${kind[0].toUpperCase()}${kind.slice(1)} ${id}`;
  return h("article", "card", cardHeader(title, reply.conversation, reply.created_at, tag), reply.error && h("p", "alarm", ...worded(reply.error)), body);
}

/** @param {Unanswered} message */
function drawUnanswered({ key, conversation, text, quoted, attachments, sent_at, problem }) {
  const parts = [...quoted.map((quote) => quote.text), text, ...attachments.map(({ kind }) => `(${kind})`)];
  return h(
    "article",
    "card",
    cardHeader("Not answered", conversation, sent_at),
    h("div", "bubble", parts.filter(Boolean).join("\n\n")),
    h("p", "alarm", ...worded(`${problem.message} ${problem.fix}`)),
    actions(
      ["Retry", () => post(`/transport-inbox/${key}/retry`, CONFIRM), "primary"],
      ["Dismiss", () => post(`/transport-inbox/${key}/dismiss`), "quiet"],
    ),
  );
}

/**
 * @template Item
 * @param {(overview: import("./parts.js").Overview) => Item[]} pick
 * @param {(item: Item) => HTMLElement} draw
 * @param {HTMLElement} whenEmpty
 * @returns {import("./parts.js").View}
 */
function queue(pick, draw, whenEmpty) {
  const list = h("div", "stack narrow");
  const show = liveList(list, draw, whenEmpty);
  return { element: page("queue", list), update: (overview) => show(pick(overview)) };
}

export function reviewView() {
  const explanation = "In review mode, each reply to a chat app waits here until you send it. In full mode, only one that did not arrive does.";
  return queue((it) => it.pending, drawReply, vacancy("No reply is waiting", explanation));
}

export function approvalsView() {
  const explanation = "When Codex needs your permission, its whole command or diff shows here. So do its questions, whichever chat the turn came from.";
  return queue((it) => it.approvals, drawApproval, vacancy("Codex is not asking for anything", explanation));
}

export function attentionView() {
  const explanation = "A message that could not be answered is kept here with the reason. It runs again only if you say so.";
  return queue((it) => it.attention, drawUnanswered, vacancy("Nothing needs attention", explanation));
}
