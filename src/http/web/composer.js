// Where the owner writes. A draft is kept until the bridge has it.

import { post, request } from "./api.js";
import { fill, h } from "./dom.js";
import { alarm } from "./parts.js";

const MAX_FILE_MIB = 25;

/** @param {() => void} onSent */
export function composer(onSent) {
  /** @type {File[]} */
  let files = [];
  let isSending = false;
  /** Sending the same draft again after a lost answer must not run it twice. */
  let id = crypto.randomUUID();

  const box = h("textarea", { rows: 1, placeholder: "Message Codex, or /help", "aria-label": "Message" });
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  const [chips, outcome] = [h("div", "attachments"), h("div")];
  const stop = h("button", { type: "button", hidden: true, onclick: () => command("/stop") }, "Stop");
  const attach = h("button", { type: "button", className: "quiet", onclick: () => picker.click() }, "Attach");
  const element = h("form", "composer", outcome, chips, h("div", "row", box, attach, stop, h("button", "primary", "Send")), picker);

  /** @param {unknown} problem */
  const complain = (problem) => fill(outcome, alarm(problem));
  /** @param {string} text */
  const command = (text) => post("/chat", { text }).then(onSent, complain);

  function changed() {
    id = crypto.randomUUID();
    box.style.height = "";
    box.style.height = `${box.scrollHeight}px`;
  }

  /** @param {File[]} chosen */
  function setFiles(chosen) {
    files = chosen.filter((it) => it.size <= MAX_FILE_MIB * 2 ** 20);
    const refused = chosen.find((it) => !files.includes(it));
    if (refused) complain({ message: `${refused.name} is over ${MAX_FILE_MIB} MiB.`, fix: "Give Codex its path instead." });
    /** @param {File} it */
    const chip = (it) => {
      const onclick = () => setFiles(files.filter((other) => other !== it));
      return h("button", { type: "button", "aria-label": `Remove ${it.name}`, onclick }, `${it.name} ×`);
    };
    fill(chips, ...files.map(chip));
    changed();
  }

  /** @param {Event} event @param {DataTransfer | null} transfer */
  function takeFiles(event, transfer) {
    if (!transfer?.files.length) return;
    event.preventDefault();
    setFiles([...files, ...transfer.files]);
  }

  async function send() {
    const draft = { id, text: box.value, chosen: files };
    if (isSending || (!draft.text.trim() && files.length === 0)) return;
    isSending = true;
    try {
      const uploads = draft.chosen.map(async (it) => ({ ...(await (await request("/chat/files", it)).json()), name: it.name }));
      await post("/chat", { id: draft.id, text: draft.text, files: await Promise.all(uploads) });
      // More may have been typed in the meantime.
      if (box.value.startsWith(draft.text)) box.value = box.value.slice(draft.text.length);
      fill(outcome);
      setFiles(files.filter((it) => !draft.chosen.includes(it)));
      onSent();
    } catch (problem) {
      complain(problem);
    }
    isSending = false;
  }

  element.addEventListener("submit", (event) => {
    event.preventDefault();
    send();
  });
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send();
  });
  box.addEventListener("input", changed);
  box.addEventListener("paste", (event) => takeFiles(event, event.clipboardData));
  picker.addEventListener("change", () => {
    setFiles([...files, ...(picker.files ?? [])]);
    picker.value = "";
    box.focus();
  });
  return { element, box, stop, command, takeFiles };
}
