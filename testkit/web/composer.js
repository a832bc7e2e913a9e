// The stand-in's editor: real ProseMirror, which rewrites text as the desktop app's does.

import { baseKeymap } from "prosemirror-commands";
import { keymap } from "prosemirror-keymap";
import { Schema } from "prosemirror-model";
import { EditorState } from "prosemirror-state";
import { EditorView } from "prosemirror-view";

const schema = new Schema({
  nodes: {
    doc: { content: "paragraph+" },
    paragraph: { content: "text*", parseDOM: [{ tag: "p" }], toDOM: () => ["p", 0] },
    text: {},
  },
});

export function createComposer(place, { onChange, onKey, onPaste }) {
  const stateOf = (text) => {
    const lines = text.split("\n").map((line) => schema.node("paragraph", null, line ? schema.text(line) : null));
    return EditorState.create({ doc: schema.node("doc", null, lines), plugins: [keymap(baseKeymap)] });
  };
  const view = new EditorView(place, {
    state: stateOf(""),
    attributes: { "data-codex-composer": "true" },
    handleKeyDown: (_, event) => onKey(event.key),
    handlePaste: onPaste,
    dispatchTransaction(transaction) {
      view.updateState(view.state.apply(transaction));
      onChange();
    },
  });
  return {
    get text() {
      return view.state.doc.content.content.map((line) => line.textContent).join("\n");
    },
    set text(text) {
      view.updateState(stateOf(text));
    },
  };
}

/** Escapes punctuation and edge spaces, except inside a fence if fences are kept. */
export function toMarkdown(text, keepsFences) {
  let fence = null;
  const escape = (line) => {
    const run = keepsFences ? /^`{3,}/.exec(line)?.[0] : undefined;
    if (fence === null && run === undefined) return line.replace(/[\\_#*@`-]/g, "\\$&").replace(/^ | $/g, "&#x20;");
    if (fence === null) fence = run;
    else if (run === line.trim() && run.length >= fence.length) fence = null;
    return line;
  };
  return text.split("\n").map(escape).join("\n");
}
