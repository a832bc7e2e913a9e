// The audit trail, newest first.

import { get } from "./api.js";
import { h } from "./dom.js";
import { actions, liveList, vacancy } from "./parts.js";

/**
 * @typedef {{
 *   id: number, at: string, kind: string, action: string, detail: string,
 *   conversation: import("./parts.js").Conversation | null,
 * }} Happening
 */

const PAGE = 100;
const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** @param {Happening} happening */
function drawRow({ at, kind, action, conversation, detail }) {
  const cells = [WHEN.format(new Date(at)), `${kind} ${action}`.replaceAll("_", " "), conversation?.transport, detail];
  return h("tr", {}, ...cells.map((text) => h("td", {}, text)));
}

/** @returns {import("./parts.js").View} */
export function auditView() {
  /** @type {Happening[]} */
  let trail = [];
  const rows = h("tbody");
  const show = liveList(rows, drawRow);
  const headings = ["When", "What", "Where", "Detail"].map((title) => h("th", { scope: "col" }, title));
  const table = h("table", { className: "card", hidden: true }, h("thead", {}, h("tr", {}, ...headings)), rows);
  const empty = vacancy("Nothing has happened yet", "Each message, approval and reply leaves a line here.");
  const more = actions(["Show older", () => load(trail.at(-1)?.id)]);
  empty.hidden = more.hidden = true;

  /** @param {number} [before] */
  async function load(before) {
    /** @type {{audit: Happening[]}} */
    const { audit } = await get(`/audit?limit=${PAGE}${before ? `&before=${before}` : ""}`);
    const joins = !before && audit.some(({ id }) => id === trail[0]?.id);
    if (joins) trail = [...audit.filter(({ id }) => id > trail[0].id), ...trail];
    else trail = before ? [...trail, ...audit] : audit;
    if (!joins) more.hidden = audit.length < PAGE;
    table.hidden = trail.length === 0;
    empty.hidden = !table.hidden;
    show(trail);
  }
  return { element: h("div", "page audit", table, empty, more), update: () => load() };
}
