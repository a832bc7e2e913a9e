// A request of Codex's, in the chat and under Approvals.

import { post } from "./api.js";
import { h } from "./dom.js";
import { diffLines } from "./markup.js";
import { actions, cardHeader, revealed } from "./parts.js";
import { drawAnswers, questionForm } from "./question.js";

/**
 * @typedef {{
 *   code: string, state: string, kind: string, subject: string, cwd: string | null, reason: string | null,
 *   can_last: boolean, fields: import("./question.js").Field[],
 *   verdict: {decided?: string, answered?: Record<string, unknown>} | null,
 *   conversation: import("./parts.js").Conversation, created_at: string,
 * }} Approval
 */

/** @type {Record<string, string>} */
const TITLES = {
  command: "Run a command",
  patch: "Change files",
  permissions: "Get more access",
  mcp_tool: "Call a tool",
  question: "Codex has a question",
};

/** @param {Approval} approval */
function drawSubject({ kind, subject, fields }) {
  const text = revealed(subject);
  if (kind === "patch") return h("pre", "diff", diffLines(text));
  if (kind !== "question") return h("pre", {}, text);
  // Codex's own questions have no introduction, only their labels in a row.
  return subject !== fields.map(({ label }) => label).join(" ") && h("p", {}, text);
}

/** @param {Approval} approval */
function outcome({ state, verdict, fields }) {
  if (verdict?.decided === "approve_for_session") return "approved for this session";
  return state === "denied" && fields.length > 0 ? "skipped" : state;
}

/** @param {Approval} approval */
function drawChoices({ code, can_last, fields }) {
  /** @param {string} verb @param {object} [body] */
  const respond = (verb, body) => post(`/approvals/${code}/${verb}`, body);
  if (fields.length > 0) return questionForm(fields, (text) => respond("answer", { text }), () => respond("deny"));
  return actions(
    ["Approve", () => respond("approve"), "primary"],
    can_last && ["Allow for this session", () => respond("approve-for-session")],
    ["Deny", () => respond("deny")],
  );
}

/** @param {Approval} approval */
export function drawApproval(approval) {
  const { state, kind, cwd, reason, fields, verdict } = approval;
  const isWaiting = state === "waiting";
  const tag = !isWaiting && h("span", `tag ${state}`, outcome(approval));
  return h(
    "article",
    `card request ${state}`,
    cardHeader(TITLES[kind] ?? "A request", approval.conversation, approval.created_at, tag),
    reason && h("p", {}, revealed(reason)),
    drawSubject(approval),
    cwd && h("p", "aside", `In ${revealed(cwd)}`),
    isWaiting ? drawChoices(approval) : fields.length > 0 && drawAnswers(fields, verdict?.answered ?? {}),
  );
}
