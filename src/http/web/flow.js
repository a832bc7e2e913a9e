// The actors, in the order in which a message passes them.

import { duration, fill, h } from "./dom.js";
import { liveList, page, worded } from "./parts.js";

/**
 * @typedef {{
 *   name: string, healthy: boolean, state: string, queue_depth: number, latency_ms: number | null,
 *   restarts: number, last_error: string | null, fix: string | null,
 * }} Actor
 */

/** Each stage's title, job and actors. Those that are listed before any of these are the transports. */
const STAGES = /** @type {const} */ ([
  ["Receive", "From your chats", []],
  ["Admit", "Safe on disk", ["inbox"]],
  ["Prepare", "Files and context", ["media", "helpers", "helper"]],
  ["Run", "Turns in Codex", ["sessions", "session"]],
  ["Review", "Your go-ahead", ["review"]],
  ["Deliver", "Back to the chat", ["outbox"]],
]);
/** Each belongs to the actor above it. */
const FOLLOWERS = ["helper", "session"];

/** `session:2` is a `session`. @param {string} name */
const family = (name) => name.split(":")[0];
/** @param {string} name */
const stageNamed = (name) => STAGES.findIndex(([, , names]) => names.some((it) => it === family(name)));

/** @param {Actor} actor */
function drawActor({ name, state, queue_depth, latency_ms, restarts }) {
  /** @param {string} label @param {string} value */
  const figure = (label, value) => h("div", {}, h("dt", {}, label), h("dd", {}, value));
  return h(
    "li",
    `actor ${state} ${FOLLOWERS.includes(family(name)) ? "follower" : ""}`,
    h("header", {}, h("h3", { title: name }, name.replace("helper:", "").replace(":", " ")), h("span", "state", state)),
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
    element: page("flow", problems, stages, h("h2", {}, "Alongside"), beside, h("p", "aside", note)),
    followsHealth: true,
    update({ actors, mode, paused }) {
      const transports = actors.findIndex(({ name }) => stageNamed(name) >= 0);
      /** @param {number} stage */
      function members(stage) {
        const found = actors.filter(({ name }, index) => (index < transports ? 0 : stageNamed(name)) === stage);
        /** @type {readonly string[]} */
        const order = STAGES[stage]?.[2] ?? [];
        return found.sort((a, b) => order.indexOf(family(a.name)) - order.indexOf(family(b.name))).map(drawActor);
      }
      /** @param {string} title @param {string} job */
      function caption(title, job) {
        if (title === "Run" && paused) return h("p", "aside held", "Paused");
        return h("p", "aside", title === "Review" && mode === "full" ? "Open in full mode" : job);
      }
      fill(stages, ...STAGES.map(([title, job], stage) => h("li", {}, h("h2", {}, title), caption(title, job), h("ul", {}, ...members(stage)))));
      fill(beside, ...members(-1));
      showProblems(actors.filter(({ fix }) => fix).map(({ name, last_error, fix }) => `${name}: ${last_error} ${fix}`));
    },
  };
}
