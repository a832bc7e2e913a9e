// The activity panel, on its own in OBS and inside the console.

import { age, fill, h } from "./dom.js";
import { drawEntry } from "./entry.js";
import { Scroller } from "./scroller.js";
import { listen } from "./stream.js";

/**
 * @typedef {{
 *   session: {id: string, title: string} | null, status: string, lastActivity: string | null,
 *   info: {model?: string, effort?: string, tokens?: number}, problem?: import("./stream.js").Problem | null,
 * }} Header
 */

/** @type {Record<string, string>} */
const STATUSES = {
  connecting: "Connecting",
  reconnecting: "Reconnecting",
  waiting: "Waiting",
  working: "Working",
  idle: "Idle",
  interrupted: "Interrupted",
  "needs-input": "Needs input",
  unavailable: "Unavailable",
};
const COUNT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {string} project @param {string} token */
export function activityPanel(project, token) {
  /** @type {Header} */
  let header = { session: null, status: "connecting", lastActivity: null, info: {} };
  /** @param {string} path @param {Record<string, string>} [more] */
  const address = (path, more) => `${path}?${new URLSearchParams({ project, token, ...more })}`;
  /** @param {string} asset */
  const mediaAddress = (asset) => address("/api/media", { session: header.session?.id ?? "", asset });

  /** @type {Scroller<import("./entry.js").Entry>} */
  const scroller = new Scroller("Codex's activity", (entry) => drawEntry(entry, mediaAddress));
  const [title, empty, since, facts] = [h("span", "title"), h("p", "vacant"), h("span", "since"), h("span", "facts")];
  const status = h("span", { className: "status", role: "status" });
  const folder = project.split("/").filter(Boolean).pop() ?? "/";
  const element = h(
    "div",
    "panel",
    h("header", {}, h("span", "brand", "Codex"), title, h("span", "folder", folder)),
    scroller.element,
    h("footer", {}, status, since, facts),
  );
  scroller.element.append(empty);

  function drawHeader() {
    const { session, problem, info } = header;
    element.dataset.status = header.status;
    fill(title, session?.title);
    if (status.textContent !== STATUSES[header.status]) fill(status, STATUSES[header.status]);
    empty.hidden = scroller.items.length > 0 || header.status === "connecting";
    fill(empty, problem ? `${problem.message} ${problem.fix}` : `Waiting for Codex to work in ${folder}.`);
    fill(since, (empty.hidden && problem?.message) || age(header.lastActivity));
    fill(facts, [info.model, info.effort, info.tokens && `${COUNT.format(info.tokens)} tokens`].filter(Boolean).join(" · "));
  }

  const stop = listen(
    address("/api/activity/stream"),
    {},
    ({ reset, entries, ...latest }) => {
      header = latest;
      if (reset) scroller.reset(entries);
      else scroller.upsert(entries);
      drawHeader();
    },
    (problem) => {
      header = { ...header, status: "reconnecting", problem };
      drawHeader();
    },
  );
  drawHeader();
  const ticker = setInterval(drawHeader, 1000);
  function close() {
    stop();
    clearInterval(ticker);
  }
  return { element, close };
}
