// A request of Codex's, in the chat and under Approvals.

import { post } from "./api.js";
import { h } from "./dom.js";
import { diffLines } from "./markup.js";
import { actions, cardHeader } from "./parts.js";

/**
 * @typedef {{
 *   code: string, state: string, kind: string, subject: string, cwd: string | null, reason: string | null,
 *   conversation: import("./parts.js").Conversation, created_at: string,
 * }} Approval
 */

/** @type {Record<string, string>} */
const TITLES = {
  command: "Run a command",
  patch: "Change files",
  permissions: "Get more access",
  mcp_tool: "Call a tool",
};

/** With an invisible character, one command could look like another. @param {string} text */
function revealed(text) {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);
}

/** @param {Approval} approval */
export function drawApproval(approval) {
  const { code, state, kind, cwd, reason } = approval;
  const subject = revealed(approval.subject);
  const tag = state !== "waiting" && h("span", `tag ${state}`, state);
  return h(
    "article",
    `card request ${state}`,
    cardHeader(TITLES[kind] ?? "A request", approval.conversation, approval.created_at, tag),
    reason && h("p", {}, revealed(reason)),
    kind === "patch" ? h("pre", "diff", diffLines(subject)) : h("pre", {}, subject),
    cwd && h("p", "aside", `In ${revealed(cwd)}`),
    state === "waiting" &&
      actions(["Approve", () => post(`/approvals/${code}/approve`), "primary"], ["Deny", () => post(`/approvals/${code}/deny`)]),
  );
}
