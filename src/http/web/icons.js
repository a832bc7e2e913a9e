// Line drawings for the views, on a grid of 16.

const SVG = "http://www.w3.org/2000/svg";
/** @type {Record<string, string>} */
const OUTLINES = {
  Chat: "M4 2.5h8a2 2 0 0 1 2 2V9a2 2 0 0 1-2 2H7.5l-3 2.7V11H4a2 2 0 0 1-2-2V4.5a2 2 0 0 1 2-2z",
  Review: "M14 2 2 6.7l5 2.3 2.3 5zM7 9l3-3",
  Approvals: "M8 1.7 2.8 3.7v4c0 3.2 2.2 5.5 5.2 6.6 3-1.1 5.2-3.4 5.2-6.6v-4zM5.8 8l1.6 1.6 2.9-3.1",
  Attention: "M8 2.3 1.7 13.3h12.6zM8 6.7v2.8M8 11.3v.1",
  Activity: "M1.5 8h2.7L6 3l4 10 1.8-5h2.7",
  Flow: "M2 2h4.5v4.5H2zM9.5 9.5H14V14H9.5zM4.25 6.5v3.25a2 2 0 0 0 2 2H9.5",
  Audit: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 4.8V8l2.2 1.4",
};

/** @param {string} view */
export function icon(view) {
  const drawing = document.createElementNS(SVG, "svg");
  drawing.setAttribute("viewBox", "0 0 16 16");
  drawing.ariaHidden = "true";
  drawing.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", OUTLINES[view]);
  return drawing;
}
