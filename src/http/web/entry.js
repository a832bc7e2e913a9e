// One entry of the activity view.

import { clock, duration, h } from "./dom.js";
import { diffLines, prose } from "./markup.js";

/**
 * @typedef {{label: string, text: string, format: string}} Section
 * @typedef {{id: string, kind: string, label: string}} Attachment
 * @typedef {{
 *   id: string, kind: string, text: string, timestamp: string | null, markup?: import("./markup.js").Token[],
 *   phase?: string, outcome?: string, shell?: string, exitCode?: number, durationMs?: number,
 *   sections?: Section[], attachments?: Attachment[],
 * }} Entry
 */

/** @type {Record<string, string>} */
const SPEAKERS = { user: "You", agent: "Agent", thinking: "Thinking", action: "Action", plan: "Plan", activity: "Activity" };
/** Their place in the entry says what these are. */
const UNLABELLED = ["Command", "Output", "Script", "Patch", "Question", "Query", "Prompt"];

/** @param {Entry} entry @param {(asset: string) => string} mediaAddress */
export function drawEntry(entry, mediaAddress) {
  const { kind, text, markup, sections = [], attachments = [] } = entry;
  const words = kind === "action" ? heading(entry) : prose(text, markup);
  const media = attachments.map((attachment) => drawAttachment(attachment, mediaAddress));
  return h(
    "article",
    { className: `entry ${kind}`, "data-outcome": entry.outcome ?? "", "data-phase": entry.phase ?? "" },
    h("span", "speaker", SPEAKERS[kind]),
    h("div", "body", words, ...sections.map(drawSection), media.length > 0 && h("div", "attachments", ...media)),
  );
}

/** @param {Entry} entry */
function heading({ text, outcome, shell, exitCode, durationMs, timestamp }) {
  const facts = [shell, exitCode !== undefined && `exit ${exitCode}`, durationMs && duration(durationMs)];
  return h(
    "header",
    {},
    h("span", "name", text),
    h("span", "outcome", outcome),
    h("span", "facts", facts.filter(Boolean).join(" · ")),
    h("time", {}, clock(timestamp)),
  );
}

/** @param {Section} section */
function drawSection({ label, text, format }) {
  const lines = text.trimEnd();
  return h(
    "section",
    {},
    !UNLABELLED.includes(label) && h("div", "label", label),
    lines && h("pre", format, format === "diff" ? diffLines(lines) : lines),
  );
}

/** @param {Attachment} attachment @param {(asset: string) => string} mediaAddress */
function drawAttachment({ id, kind, label }, mediaAddress) {
  const reference = h("span", "reference", label);
  /** @param {Event} event */
  const onerror = (event) => /** @type {Element} */ (event.target).replaceWith(reference);
  if (kind === "image") return h("img", { loading: "lazy", src: mediaAddress(id), alt: label, onerror });
  if (kind !== "audio") return reference;
  return h("audio", { preload: "none", src: mediaAddress(id), controls: true, "aria-label": label, onerror });
}
