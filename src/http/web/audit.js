// The audit trail, newest first.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { actions, alarm, liveList, page, revealed, vacancy } from "./parts.js";

/**
 * @typedef {{
 *   id: number, at: string, kind: string, action: string, detail: string,
 *   conversation: import("./parts.js").Conversation | null,
 * }} Happening
 */

const PAGE = 100;
const KINDS = ["message", "command", "approval", "decision", "delivery", "notification"];
const TROUBLE = ["attention", "failed", "unknown", "denied"];
const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** @param {Happening} happening */
function drawRow({ at, kind, action, conversation, detail }) {
  const what = h("span", TROUBLE.includes(action) ? "trouble" : "", action.replaceAll("_", " "));
  const cells = [WHEN.format(new Date(at)), h("span", `tag ${kind}`, kind), what, conversation?.transport, revealed(detail)];
  return h("tr", {}, ...cells.map((content) => h("td", {}, content)));
}

/** @returns {import("./parts.js").View} */
export function auditView() {
  /** @type {Happening[]} */
  let trail = [];
  const [rows, outcome] = [h("tbody"), h("div")];
  const show = liveList(rows, drawRow);
  const kinds = KINDS.map((value) => h("option", { value }, `${value[0].toUpperCase()}${value.slice(1)}`));
  const choice = h("select", { "aria-label": "Kind", onchange: choose }, h("option", { value: "" }, "Every kind"), ...kinds);
  const headings = ["When", "Kind", "What", "Where", "Detail"].map((title) => h("th", { scope: "col" }, title));
  const table = h("table", { className: "card", hidden: true }, h("thead", {}, h("tr", {}, ...headings)), rows);
  const empty = vacancy("Nothing on record", "Each message, command, approval and reply leaves a line here, without its words.");
  const more = actions(["Show older", () => load(trail.at(-1)?.id)]);
  empty.hidden = more.hidden = true;

  function choose() {
    trail = [];
    load().catch((problem) => fill(outcome, alarm(problem)));
  }

  /** @param {number} [before] */
  async function load(before) {
    const kind = choice.value;
    /** @type {{audit: Happening[]}} */
    const { audit } = await get(`/audit?limit=${PAGE}${before ? `&before=${before}` : ""}${kind && `&kind=${kind}`}`);
    if (kind !== choice.value) return;
    const joins = !before && audit.some(({ id }) => id === trail[0]?.id);
    if (joins) trail = [...audit.filter(({ id }) => id > trail[0].id), ...trail];
    else trail = before ? [...trail, ...audit] : audit;
    if (!joins) more.hidden = audit.length < PAGE;
    table.hidden = trail.length === 0;
    empty.hidden = !table.hidden;
    fill(outcome);
    show(trail);
  }
  return { element: page("audit", h("div", "toolbar", choice, outcome), table, empty, more), update: () => load() };
}
