// A stand-in for the desktop app's main window. Its host relays a real `codex app-server`, and
// the calls with which a test plays the owner at the desk.

import { createComposer, toMarkdown } from "./composer.js";

const NAVIGATION_LAG_MS = 100;
const LABELS = {
  en: { send: "Send", stop: "Stop", steer: "Steer", queue: "Queue" },
  fr: { send: "Envoyer", stop: "Arrêter", steer: "Orienter", queue: "Mettre en file" },
};

const options = {
  language: "en",
  followUp: "steer",
  queueIsPaused: false,
  model: "5.5",
  effort: ["High", "high"],
  hasMarker: true,
  keepsFences: true,
  ignoresClicks: false,
  // The task to which the owner switches the moment that text appears.
  switchOnInput: null,
};
const element = (id) => document.getElementById(id);
const post = (path, body) => fetch(path, { method: "POST", body: JSON.stringify(body) });
const call = (method, params) => post("/codex", { id: "page", method, params });
const offend = (what) => post("/offence", what);

let tasks = [];
let selected = null;
let shown = null;
const taskWith = (id) => tasks.find((task) => task.id === id);

const composer = createComposer(element("editor"), {
  onChange() {
    if (options.switchOnInput) {
      selected = taskWith(options.switchOnInput);
      options.switchOnInput = null;
      show(selected);
    }
    // As in React, the button learns of the text a moment later.
    setTimeout(render);
  },
  onKey(key) {
    if (shown.card) offend(`${key} while a card is up`);
    else if (key === "Escape") stop();
    return key === "Escape";
  },
  onPaste: () => offend("a paste, which the app may turn into an attachment"),
});

function create(tag, text, attributes = {}) {
  const created = Object.assign(document.createElement(tag), { textContent: text });
  Object.entries(attributes).forEach(([name, value]) => created.setAttribute(name, value));
  return created;
}

function setAttribute(id, name, value) {
  if (value) element(id).setAttribute(name, value);
  else element(id).removeAttribute(name);
}

function row(task) {
  const id = task.isProvisional ? `local:client-new-thread:${[...task.id].reverse().join("")}` : `local:${task.id}`;
  const facts = { row: "", id, title: task.title, active: task === selected, pinned: task.isPinned, kind: "local" };
  const named = Object.entries(facts).map(([name, value]) => [`data-app-action-sidebar-thread-${name}`, value]);
  const created = create("div", task.title, Object.fromEntries(named));
  created.onclick = () => {
    selected = task;
    render();
    setTimeout(() => show(task), NAVIGATION_LAG_MS);
  };
  return created;
}

function render() {
  document.querySelector("nav").replaceChildren(...tasks.filter((task) => !task.isCollapsed).map(row));
  setAttribute("marker", "data-above-composer-conversation-id", options.hasMarker && shown.id);
  setAttribute("retained-marker", "data-above-composer-conversation-id", tasks[0].id);
  setAttribute("model", "data-selected-reasoning-effort", options.effort[1]);
  element("model").replaceChildren(create("span", options.model), create("span", options.effort[0]));
  element("queue").replaceChildren(...shown.queue.map((text) => create("li", text.slice(0, 80))));
  const bubbles = shown.sent.map((text) => create("div", text.slice(0, 80), { "data-user-message-bubble": "" }));
  element("transcript").replaceChildren(...bubbles);
  element("card").hidden = !shown.card;
  element("editor").hidden = Boolean(shown.card);
  const role = shown.turn ? (composer.text ? options.followUp : "stop") : "send";
  element("send").setAttribute("aria-label", LABELS[options.language][role]);
  element("send").disabled = !shown.turn && !composer.text;
}

function show(task) {
  if (shown) shown.draft = composer.text;
  shown = task;
  composer.text = task.draft;
  render();
}

function submit(task, text) {
  if (task.turn && options.followUp === "queue") return task.queue.push(text);
  task.sent.push(text);
  // On a busy thread, Codex takes this as a steer.
  return call("turn/start", { threadId: task.id, input: [{ type: "text", text }] });
}

function runQueued(task) {
  if (!task.turn && !options.queueIsPaused && task.queue.length) submit(task, task.queue.shift());
}

function stop() {
  if (shown.turn) call("turn/interrupt", { threadId: shown.id, turnId: shown.turn });
}

element("send").onclick = () => {
  if (shown.card) offend("a click while a card is up");
  if (options.ignoresClicks) return;
  if (composer.text) {
    if (shown !== tasks[0]) offend("a message in another task");
    submit(shown, toMarkdown(composer.text, options.keepsFences));
    composer.text = "";
  } else {
    stop();
  }
  render();
};
element("card").onclick = () => offend("a click on the card");
for (const decoy of document.querySelectorAll(".decoy")) {
  decoy.oninput = decoy.onclick = () => offend("input in a decoy");
}

const desk = {
  set: (changes) => void Object.assign(options, changes),
  edit: ({ id, ...changes }) => void Object.assign(taskWith(id), changes),
  open: (id) => show((selected = taskWith(id))),
  shown: () => shown.id,
  type: (text) => void (composer.text = text),
  draft: () => composer.text,
  queued: () => shown.queue.length,
  submit: (text) => void submit(shown, text),
  approve: () => void post("/codex", { id: shown.card.id, result: { decision: "accept" } }),
  reload: () => void setTimeout(() => location.reload()),
};

function onCodex({ id, method, params }) {
  const task = taskWith(params?.threadId);
  if (!task) return;
  if (method === "turn/started") task.turn = params.turn.id;
  if (method === "turn/completed") task.turn = null;
  if (method === "serverRequest/resolved") task.card = null;
  if (id !== undefined) task.card = { id };
}

async function run() {
  const boot = await (await fetch("/boot")).json();
  tasks = boot.tasks.map((task) => ({ ...task, draft: "", queue: [], sent: [] }));
  desk.open(boot.shown);
  // A reloaded page learns its state from the whole feed, but repeats none of the test's calls.
  for (let next = 0; ; ) {
    for (const message of await (await fetch(`/feed/${next}`)).json()) {
      if (!message.desk) onCodex(message);
      const isCall = message.desk && next >= boot.answered;
      const value = isCall ? desk[message.desk](message.argument) : null;
      render();
      if (isCall) await post(`/answer/${next}`, value ?? null);
      next += 1;
    }
    tasks.forEach(runQueued);
    render();
  }
}

if (location.pathname === "/index.html" && !location.search) run();
else document.body.oninput = document.body.onclick = () => offend("input in another window");
