// The activity panel, with a choice of project.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { activityPanel } from "./panel.js";
import { actions, page, vacancy } from "./parts.js";

/** @returns {import("./parts.js").View} */
export function watchView() {
  const element = page("watch");
  const [choice, frame] = [h("select", { "aria-label": "Project", onchange: watch }), h("div", "frame")];
  const copied = h("span", { className: "aside", role: "status" });
  /** @type {ReturnType<typeof activityPanel> | null} */
  let panel = null;
  let token = "";
  let isWanted = false;

  function watch() {
    panel?.close();
    panel = activityPanel(choice.value, token);
    fill(frame, panel.element);
    fill(copied);
  }

  async function copy() {
    await navigator.clipboard.writeText(`${location.origin}/widget?${new URLSearchParams({ project: choice.value, token })}`);
    fill(copied, "Copied. Add it as a Browser source of 800 by 300.");
  }

  return {
    element,
    async update() {
      isWanted = true;
      if (panel) return;
      /** @type {{projects: string[], view_token: string}} */
      const { projects, view_token } = await get("/console/projects");
      if (!isWanted) return;
      if (projects.length === 0) return fill(element, vacancy("No project yet", "Once Codex has worked somewhere, you can watch it here."));
      const chosen = choice.value;
      token = view_token;
      fill(choice, ...projects.map((value) => h("option", { value, selected: value === chosen }, value)));
      fill(element, h("div", "toolbar", choice, actions(["Copy the address for OBS", copy]), copied), frame);
      watch();
    },
    leave() {
      panel?.close();
      [panel, isWanted] = [null, false];
    },
  };
}
