// The console's frame: signing in, moving between views, and keeping them up to date.

import { UNREACHABLE, credentials, get, hasPass, post, signIn, signOut } from "./api.js";
import { auditView } from "./audit.js";
import { chatView } from "./chat.js";
import { age, fill, h } from "./dom.js";
import { flowView } from "./flow.js";
import { icon } from "./icons.js";
import { actions, alarm, vacancy } from "./parts.js";
import { approvalsView, attentionView, reviewView } from "./queues.js";
import { listen } from "./stream.js";
import { watchView } from "./watch.js";

/** @typedef {import("./parts.js").Overview} Overview */

/** Health can change without anything being stored. */
const HEALTH_MS = 2000;
const STORED = ["/pending", "/approvals", "/transport-inbox/attention", "/pause"];
const SIGN_IN = "#sign-in=";

/** @type {{name: string, about: string, make: () => import("./parts.js").View, count?: (it: Overview) => number}[]} */
const PLACES = [
  { name: "Chat", about: "Your Codex, from this browser", make: chatView },
  { name: "Review", about: "Replies as they will be sent", make: reviewView, count: (it) => it.pending.length },
  { name: "Approvals", about: "What Codex asks to do", make: approvalsView, count: (it) => it.approvals.length },
  { name: "Attention", about: "Messages that were not answered", make: attentionView, count: (it) => it.attention.length },
  { name: "Activity", about: "What Codex is doing, step by step", make: watchView },
  { name: "Flow", about: "How a message travels through the actors", make: flowView, count: (it) => it.actors.filter(({ fix }) => fix).length },
  { name: "Audit", about: "What happened, and when", make: auditView },
];

const logo = () => h("div", "logo", h("img", { src: "/assets/icon.svg", alt: "" }), "codex-bridge");

/** @param {unknown} [problem] */
function showSignIn(problem) {
  const how = "Run `codex-bridge open` on the computer that runs the bridge. It opens a link that signs this browser in.";
  fill(document.body, h("main", "gate", logo(), vacancy("Sign in", how), problem ? alarm(problem) : null));
}

/** @param {Overview} overview */
function condition({ actors, paused }) {
  if (actors.some(({ fix }) => fix)) return "Failing";
  if (paused) return "Paused";
  return actors.every(({ healthy }) => healthy) ? "Healthy" : "Starting";
}

function showConsole() {
  const places = PLACES.map((place) => {
    const badge = h("span", "badge");
    return { ...place, view: place.make(), badge, link: h("a", { href: `#${place.name.toLowerCase()}` }, icon(place.name), place.name, badge) };
  });
  const [heading, banner, summary] = [h("header"), h("div", "banner"), h("a", { className: "summary", href: "#flow" })];
  const pause = actions(["Pause", () => post("/chat", { text: "/pause" }), "quiet"]);
  const resume = actions(["Resume", () => post("/chat", { text: "/resume" })]);
  const held = h("div", { className: "held", role: "status", hidden: true }, h("p", {}, "Paused. No turn runs, and what arrives is kept."), resume);
  const main = h("main", {}, heading, banner, held, h("div"));
  const controls = h("div", "controls", pause, h("button", { className: "quiet", onclick: signOut }, "Sign out"));
  fill(document.body, h("div", "shell", h("aside", {}, logo(), h("nav", {}, ...places.map(({ link }) => link)), summary, controls), main));

  let here = places[0];
  let [isRefreshing, isStale, hasNews, isSignedIn] = [false, false, true, true];
  /** @type {object[]} */
  let stored = [];
  let stopListening = () => {};
  const ticker = setInterval(() => refresh(document.hidden), HEALTH_MS);

  /** @param {string} state @param {string} [mode] */
  function summarize(state, mode) {
    summary.dataset.state = state;
    fill(summary, state, mode && h("span", {}, ` · ${mode} mode`));
  }

  /** @param {Overview} overview */
  function drawFrame(overview) {
    const counts = places.map(({ count }) => count?.(overview) ?? 0);
    places.forEach(({ badge }, index) => fill(badge, counts[index] > 0 && String(counts[index])));
    const waiting = counts.reduce((sum, count) => sum + count);
    document.title = `${waiting > 0 ? `(${waiting}) ` : ""}codex-bridge`;
    summarize(condition(overview), overview.mode);
    [held.hidden, pause.hidden] = [!overview.paused, overview.paused];
    for (const time of main.querySelectorAll("time")) if (time.dateTime) fill(time, age(time.dateTime));
  }

  /** One at a time, and once more if anything changed meanwhile. @param {boolean} isStoreChanged */
  async function refresh(isStoreChanged) {
    isStale = true;
    hasNews ||= isStoreChanged;
    if (isRefreshing) return;
    for (isRefreshing = true; isStale && isSignedIn; ) {
      const readsStore = hasNews;
      isStale = hasNews = false;
      try {
        // Health comes first, or it would show the store busy with these very reads.
        const health = await get("/health/details");
        if (readsStore) stored = await Promise.all(STORED.map(get));
        const overview = Object.assign(health, ...stored);
        drawFrame(overview);
        if (!document.hidden && (readsStore || here.view.followsHealth)) await here.view.update(overview);
        fill(banner);
      } catch (problem) {
        hasNews = true;
        failed(/** @type {import("./stream.js").Problem} */ (problem));
      }
    }
    isRefreshing = false;
  }

  /** @param {import("./stream.js").Problem} problem */
  function failed(problem) {
    if (problem.code === "unauthorized") {
      isSignedIn = false;
      clearInterval(ticker);
      arrive();
      return showSignIn({ message: "This browser's sign-in has ended." });
    }
    if (problem === UNREACHABLE) summarize("Offline");
    const notice = alarm(problem);
    if (banner.textContent !== notice.textContent) fill(banner, notice);
  }

  /** A browser allows six connections to one server, so a tab out of sight keeps none open. */
  function arrive() {
    stopListening();
    here.view.leave?.();
    if (!isSignedIn || document.hidden) return;
    here = places.find(({ link }) => link.hash === location.hash) ?? places[0];
    for (const { link } of places) link.ariaCurrent = link === here.link ? "page" : null;
    fill(heading, h("h1", {}, here.name), h("p", {}, here.about));
    const { element, entrance = element } = here.view;
    if (main.lastChild !== element) {
      main.lastChild?.replaceWith(element);
      entrance.focus();
    }
    const onNews = () => refresh(true);
    stopListening = listen("/console/changes", credentials(), onNews, onNews);
  }

  addEventListener("hashchange", arrive);
  document.addEventListener("visibilitychange", arrive);
  arrive();
}

// A new link pasted into an open tab changes only the fragment.
addEventListener("hashchange", () => location.hash.startsWith(SIGN_IN) && location.reload());

async function start() {
  let refusal;
  if (location.hash.startsWith(SIGN_IN)) {
    const code = location.hash.slice(SIGN_IN.length);
    history.replaceState(null, "", "/");
    refusal = await signIn(code).catch((problem) => problem);
  }
  if (hasPass()) showConsole();
  else showSignIn(refusal);
}

start();
