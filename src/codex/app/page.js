// Runs in the desktop app's main window. Each action checks the page and acts in one synchronous
// step, so that the owner cannot switch tasks or type in between. A request arrives as JSON, and
// its text is only ever inserted as text.

/**
 * @typedef {object} Request
 * @property {"look" | "select" | "type" | "send" | "withdraw" | "stop"} action
 * @property {Record<string, string>} selectors
 * @property {string} pageUrl
 * @property {string | null} thread Null while a pinned title is being resolved.
 * @property {string | null} title
 * @property {string | null} model
 * @property {string | null} effort
 * @property {string | null} marker
 * @property {string | null} text
 * @property {string} ownDraft A pattern for a whole draft that the bridge typed.
 * @property {boolean} isSteer
 */

/** @param {string | null} id */
const bareId = (id) => (id ?? "").replace(/^local:/, "");

/** A task keeps such an id in the sidebar until the app restarts. @param {string} id */
const isProvisional = (id) => id.startsWith("client-new-thread:");

/** @param {string} label */
const plain = (label) => label.toLowerCase().replace(/[^\p{L}\p{N}.]/gu, "").replace(/^gpt/, "");

/** An editor may turn lines into paragraphs, and a fence into a block. @param {string} text */
const essence = (text) => text.replace(/[\s`]/g, "");

/** @param {Request} request */
function survey({ selectors, thread, title, ownDraft }) {
  /** @param {string} selector @param {ParentNode} within @returns {HTMLElement[]} */
  const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));
  /** @param {string} selector @param {ParentNode} within */
  const visible = (selector, within = document) =>
    all(selector, within).filter((it) => !it.closest(selectors.selector_hidden) && it.getClientRects().length > 0);

  const rows = visible(selectors.selector_row).map((element) => ({
    element,
    id: bareId(element.getAttribute(selectors.attribute_row_id)),
    isActive: element.matches(selectors.selector_active_row),
    hasTitle:
      element.matches(selectors.selector_pinned_row) &&
      element.getAttribute(selectors.attribute_row_title)?.trim().normalize() === title?.normalize(),
  }));
  const bound = rows.filter((row) => (title === null ? row.id === thread : row.hasTitle));

  const editors = visible(selectors.selector_editor);
  const editor = editors.length === 1 ? editors[0] : null;
  // A card can take the editor's place.
  const root = editor ? editor.closest(selectors.selector_composer) : visible(selectors.selector_composer)[0];
  const markers = root ? all(`[${selectors.attribute_task}]`, root) : [];
  // Older builds have no marker, and only the sidebar names the task.
  const named = markers.length
    ? markers.map((it) => bareId(it.getAttribute(selectors.attribute_task)))
    : rows.filter((row) => row.isActive).map((row) => row.id);
  const isHome = root?.matches(selectors.selector_home_composer);

  const button = (root && visible(selectors.selector_button, root).at(-1)) ?? null;
  const label = plain(button?.getAttribute("aria-label") ?? "");
  const draft = essence(editor?.textContent ?? "");
  return {
    rows,
    bound,
    editor,
    button,
    draft,
    task: !isHome && new Set(named).size === 1 ? named[0] : null,
    role: ["send", "stop", "follow_up"].find((it) => selectors[`labels_${it}`].split(",").map(plain).includes(label)),
    isDisabled: button?.matches(':disabled, [aria-disabled="true"]') ?? false,
    hasCard: visible(selectors.selector_card).length > 0,
    hasOwnersDraft: draft !== "" && !new RegExp(ownDraft).test(draft),
    modelButton: visible(selectors.selector_model).at(0),
  };
}

/** @typedef {ReturnType<typeof survey>} Page */

/** @param {Page} page @param {Request} request */
function modelObstacle({ modelButton }, { model, effort, selectors }) {
  if (model === null && effort === null) return null;
  if (!modelButton) return "no_model_button";
  const label = plain(modelButton.textContent ?? "");
  // The longest first, or Extra High would pass for High.
  const efforts = selectors.labels_effort.split(",").map((entry) => entry.split("=").map(plain));
  const shown = efforts.sort((a, b) => b[0].length - a[0].length).find(([word]) => label.endsWith(word)) ?? [""];
  if (model !== null && ![label, label.slice(0, label.length - shown[0].length)].includes(plain(model))) {
    return "wrong_model";
  }
  if (effort === null) return null;
  const stated = modelButton.getAttribute(selectors.attribute_effort);
  const names = stated === null ? shown : (efforts.find((it) => it.includes(plain(stated))) ?? [plain(stated)]);
  return names.includes(plain(effort)) ? null : "wrong_effort";
}

/** @param {Page} page @param {Request} request */
function bindingObstacle({ bound, task }, { thread, title }) {
  if (title !== null) {
    if (bound.length === 0) return "title_missing";
    if (new Set(bound.map((row) => row.id)).size > 1) return "title_ambiguous";
    const { id } = bound[0];
    if (isProvisional(id) && !bound.some((row) => row.isActive)) return "wrong_task";
    const pinned = isProvisional(id) ? task : id;
    if (pinned !== null && pinned !== thread) return "title_moved";
  }
  return task !== null && task === thread ? null : "wrong_task";
}

/** Why nothing may be typed or sent. @param {Page} page @param {Request} request */
function obstacle(page, request) {
  const binding = bindingObstacle(page, request);
  if (binding) return binding;
  if (page.hasCard) return "card";
  if (!page.editor) return "no_editor";
  if (!page.button) return "no_button";
  if (page.hasOwnersDraft) return "draft";
  if (!request.isSteer && (page.role === "stop" || page.role === "follow_up")) return "busy";
  return modelObstacle(page, request);
}

/** @param {HTMLElement} editor @param {string} text */
function replaceDraft(editor, text) {
  editor.focus();
  // Typing goes to whatever has the focus, and a dialog may keep it.
  if (document.activeElement !== editor) return "no_focus";
  getSelection()?.selectAllChildren(editor);
  return document.execCommand(text ? "insertText" : "delete", false, text) ? null : "no_focus";
}

/**
 * Each returns why it did nothing, or null.
 * @type {Record<Request["action"], (page: Page, request: Request) => string | null>}
 */
const ACTIONS = {
  look: obstacle,

  select(page, request) {
    const binding = bindingObstacle(page, request);
    if (binding === "title_missing" || binding === "title_ambiguous") return binding;
    // Whatever the owner typed next would land in our task.
    if (page.hasOwnersDraft || page.hasCard) return "busy_elsewhere";
    if (page.bound.length === 0) return "wrong_task";
    page.bound[0].element.click();
    return null;
  },

  type: (page, request) => obstacle(page, request) ?? (page.editor && replaceDraft(page.editor, request.text ?? "")),

  // A click, since what Enter does is up to the owner's settings.
  send(page, request) {
    const found = obstacle(page, request);
    if (found) return found;
    if (page.draft !== essence(request.text ?? "")) return "text_altered";
    if (page.isDisabled || page.role === "stop") return "button_not_ready";
    page.button?.click();
    return null;
  },

  withdraw: ({ editor, draft, hasOwnersDraft, hasCard }) =>
    editor && draft && !hasOwnersDraft && !hasCard ? replaceDraft(editor, "") : null,

  stop({ task, hasCard, editor, button, draft, role, isDisabled }, { thread }) {
    if (task !== thread) return "wrong_task";
    if (hasCard) return "card";
    if (!editor) return "no_editor";
    if (draft) {
      // The button would send the draft.
      editor.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", keyCode: 27, bubbles: true, cancelable: true }));
    } else if (!button) {
      return "no_button";
    } else if (role !== "send" && !isDisabled) {
      button.click();
    }
    return null;
  },
};

/** Whether the marker is anywhere but in the editor and the transcript. @param {Page} page @param {Request} request */
function isQueued({ editor }, { marker, selectors }) {
  if (marker === null) return false;
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let text = texts.nextNode(); text; text = texts.nextNode()) {
    if (!text.nodeValue?.includes(marker) || editor?.contains(text)) continue;
    if (!text.parentElement?.closest(`${selectors.selector_transcript}, ${selectors.selector_hidden}`)) return true;
  }
  return false;
}

/** Acts, and describes the page as it was before. @param {Request} request */
export function act(request) {
  if (location.href.split(/[?#]/)[0] !== request.pageUrl) return { obstacle: "wrong_window" };
  const page = survey(request);
  const row = page.bound.find((it) => it.isActive) ?? page.bound.at(0);
  const isShown = page.task !== null && page.task === request.thread;
  // The composer follows the sidebar with a delay, and until then names the task before.
  const hasFollowed = row?.isActive && !page.rows.some((it) => it.id === page.task);
  const view = {
    task: page.task,
    rowTask: row && isProvisional(row.id) ? (hasFollowed ? page.task : null) : row?.id,
    isRowActive: row?.isActive ?? false,
    isShown,
    hasCard: isShown && page.hasCard,
    isIdle: isShown && !page.hasCard && (page.role === "send" || (!page.role && page.isDisabled && !page.draft)),
    isQueued: isQueued(page, request),
    model: page.modelButton?.textContent?.slice(0, 80).toWellFormed(),
  };
  return { ...view, obstacle: ACTIONS[request.action](page, request) };
}
