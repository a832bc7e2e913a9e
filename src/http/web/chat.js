// The local chat.

import { get, post } from "./api.js";
import { drawApproval } from "./approval.js";
import { composer } from "./composer.js";
import { clock, fill, h } from "./dom.js";
import { prose } from "./markup.js";
import { actions, file, liveList, vacancy } from "./parts.js";

/**
 * @typedef {{
 *   id: string, kind: string, at: string, text: string, markup?: import("./markup.js").Token[], state?: string,
 *   files?: {name: string | null, path: string}[], file?: {path: string} | null,
 *   approval?: import("./approval.js").Approval | null, buttons?: {label: string, command: string}[],
 * }} Line
 */

/** @type {Record<string, string>} */
const STATES = { admitted: "Queued", attention: "Not answered" };

/** @param {Line} line */
function drawLine(line) {
  if (line.approval) return drawApproval(line.approval);
  const files = (line.files ?? []).map(({ name, path }) => file(`/chat/files?${new URLSearchParams({ path })}`, name ?? path));
  if (line.file) files.push(file(`/replies/${line.id}/file`, line.file.path));
  const speaker = line.kind === "owner" ? "You" : line.kind === "answer" ? "Codex" : "Bridge";
  /** @type {[string, () => unknown][]} */
  const choices = (line.buttons ?? []).map(({ label, command }) => [label, () => post("/chat", { text: command })]);
  return h(
    "article",
    `line ${line.kind}`,
    h("header", {}, [speaker, clock(line.at), STATES[line.state ?? ""]].filter(Boolean).join(" · ")),
    line.text && prose(line.text, line.markup, true),
    files.length > 0 && h("div", "attachments", ...files),
    choices.length > 0 && actions(...choices),
  );
}

/** @returns {import("./parts.js").View} */
export function chatView() {
  const [lines, doing] = [h("div", { className: "lines", role: "log" }), h("p", { className: "doing", role: "status" })];
  // Reversed, a box keeps its end in view unless the reader scrolls away.
  const history = h("div", { className: "history", tabIndex: 0, "aria-label": "Conversation" }, h("div", {}, lines, doing));
  const writing = composer(() => history.scrollTo(0, 0));
  const welcome = vacancy(
    "Talk to Codex",
    "This chat needs no account, and has the same commands, approvals and files as the others.",
    actions(["See the commands", () => writing.command("/help")], ["Check the status", () => writing.command("/status")]),
  );
  const show = liveList(lines, drawLine, welcome);
  const element = h("div", "chat", history, writing.element);
  // Otherwise the browser would open a dropped file itself.
  element.addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
  element.addEventListener("drop", (event) => writing.takeFiles(event, event.dataTransfer));
  return {
    element,
    // On a phone, the keyboard would cover the chat.
    entrance: matchMedia("(pointer: coarse)").matches ? history : writing.box,
    async update({ approvals }) {
      /** @type {{chat: Line[]}} */
      const { chat } = await get("/chat");
      show(chat);
      const isWorking = chat.some((line) => line.state === "claimed");
      const isAsked = approvals.some((approval) => approval.conversation.transport === "local");
      const words = isAsked ? "Codex is waiting for you" : isWorking ? "Codex is working" : "";
      if (doing.textContent !== words) fill(doing, words);
      writing.stop.hidden = !isWorking;
    },
  };
}
