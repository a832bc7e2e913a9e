// A question of Codex's as a form. Its answer is what a chat would send: a line for each field.

import { h } from "./dom.js";
import { actions, revealed } from "./parts.js";

/**
 * @typedef {{value: string, label: string, note?: string | null}} Choice
 * @typedef {{
 *   id: string, label: string, type: string, is_required: boolean, options: Choice[],
 *   min?: number | null, max?: number | null,
 * }} Field
 */

const SKIP = "-";
/** @type {Choice[]} */
const YES_OR_NO = [
  { value: "yes", label: "Yes" },
  { value: "no", label: "No" },
];

/** @param {Field} field */
function drawField({ label, type, is_required, options, min, max }) {
  const choices = type === "yes_or_no" ? YES_OR_NO : options;
  const group = { type: type === "some_options" ? "checkbox" : "radio", name: crypto.randomUUID() };
  // Commas part the options of an answer, so one that holds a comma goes by its number.
  const boxes = choices.map(({ value }, index) => h("input", { ...group, value: /[,\n]/.test(value) ? index + 1 : value }));
  const rows = choices.map((it, index) => h("label", {}, boxes[index], revealed(it.label), it.note && h("span", "aside", revealed(it.note))));

  const numeric = { type: "number", min: min ?? "", max: max ?? "", step: type === "integer" ? 1 : "any" };
  const words = { type: "text", placeholder: choices.length > 0 ? "Or in your own words" : "" };
  const typed = h("input", { ...(type === "text" ? words : numeric), "aria-label": label });
  typed.addEventListener("input", () => boxes.forEach((box) => (box.checked = false)));
  for (const box of boxes) box.addEventListener("change", () => (typed.value = ""));

  const legend = h("legend", {}, revealed(label), !is_required && h("span", "aside", " (optional)"));
  function line() {
    const given = typed.value.trim() || boxes.flatMap((box) => (box.checked ? [box.value] : [])).join(",");
    if (!given && is_required) throw { message: `“${label}” has no answer yet.` };
    return given || SKIP;
  }
  return { element: h("fieldset", {}, legend, ...rows, ["text", "integer", "number"].includes(type) && typed), line };
}

/** @param {Field[]} fields @param {(text: string) => unknown} answer @param {() => unknown} skip */
export function questionForm(fields, answer, skip) {
  const drawn = fields.map(drawField);
  const send = () => form.reportValidity() && answer(drawn.map(({ line }) => line()).join("\n"));
  const buttons = actions(["Answer", send, "primary"], ["Skip", skip]);
  /** @type {HTMLFormElement} */
  const form = h("form", "question", ...drawn.map(({ element }) => element), buttons);
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || !(event.target instanceof HTMLInputElement)) return;
    event.preventDefault();
    buttons.querySelector("button")?.click();
  });
  return form;
}

/** A closed question. @param {Field[]} fields @param {Record<string, unknown>} values */
export function drawAnswers(fields, values) {
  /** @param {Field} field */
  function drawAnswer({ id, label, options }) {
    /** @param {unknown} value */
    const name = (value) => (typeof value === "boolean" ? YES_OR_NO[value ? 0 : 1] : options.find((it) => it.value === value))?.label ?? String(value);
    return h("div", {}, h("dt", {}, revealed(label)), h("dd", {}, Object.hasOwn(values, id) && [values[id]].flat().map(name).join(", ")));
  }
  return h("dl", "answers", ...fields.map(drawAnswer));
}
