// The actors, in the order in which a message passes them.

import { duration, fill, h } from "./dom.js";
import { liveList, worded } from "./parts.js";

/**
 * @typedef {{
 *   name: string, healthy: boolean, state: string, queue_depth: number, latency_ms: number | null,
 *   restarts: number, last_error: string | null, fix: string | null,
 * }} Actor
 */

/** Each stage's title and actors. The others that are listed before the inbox are the transports. */
const STAGES = /** @type {const} */ ([
  ["Receive", []],
  ["Admit", ["inbox", "media"]],
  ["Run", ["sessions", "session", "helpers", "helper"]],
  ["Review", ["review"]],
  ["Deliver", ["outbox"]],
]);

/** @param {Actor} actor */
function drawActor({ name, state, queue_depth, latency_ms, restarts }) {
  /** @param {string} label @param {string} value */
  const figure = (label, value) => h("div", {}, h("dt", {}, label), h("dd", {}, value));
  return h(
    "li",
    { className: `actor ${state}`, "data-name": name },
    h("header", {}, h("h3", {}, name), h("span", "state", state)),
    h(
      "dl",
      {},
      figure("Queue", String(queue_depth)),
      figure("Latency", latency_ms === null ? "–" : duration(latency_ms)),
      restarts > 0 && figure("Restarts", String(restarts)),
    ),
  );
}

/** @returns {import("./parts.js").View} */
export function flowView() {
  const [stages, beside, problems] = [h("ol", "stages"), h("ul", "beside"), h("div", "stack")];
  const showProblems = liveList(problems, (/** @type {string} */ text) => h("p", "alarm", ...worded(text)));
  const note = "Latency is the median of an actor's last 15 tasks; for a session, a task is a whole turn. Replies leave through the transport that the message came in on.";
  return {
    element: h("div", "page flow", problems, stages, h("h2", {}, "Alongside"), beside, h("p", "aside", note)),
    update({ actors }) {
      const inbox = actors.findIndex(({ name }) => name === "inbox");
      /** @param {Actor} actor @param {number} index */
      function stageOf({ name }, index) {
        const stage = STAGES.findIndex(([, names]) => names.some((it) => it === name.split(":")[0]));
        return stage < 0 && index < inbox ? 0 : stage;
      }
      /** @param {number} stage */
      const members = (stage) => actors.filter((actor, index) => stageOf(actor, index) === stage).map(drawActor);
      fill(stages, ...STAGES.map(([title], stage) => h("li", {}, h("h2", {}, title), h("ul", {}, ...members(stage)))));
      fill(beside, ...members(-1));
      showProblems(actors.filter(({ fix }) => fix).map(({ name, last_error, fix }) => `${name}: ${last_error} ${fix}`));
    },
  };
}
