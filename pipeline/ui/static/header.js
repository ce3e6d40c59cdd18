// The bridge to Gradio's controls, which call `window.legible`.

import { refreshList, start } from "./checkpoints.js";
import { announce, change, listen, view } from "./view.js";

export function mount(root, trigger) {
  window.legible = {
    fromControl(name, value) {
      if (value !== null && value !== "") change({ [name]: value }); // an empty field is being retyped
    },
    toControls: (names) => names.map((name) => view[name]),
    start(names, values) {
      announce("start-problem", null);
      const form = Object.fromEntries(names.map((name, i) => [name, values[i] ?? ""]));
      start(form).then(() => announce("started"), (error) => announce("start-problem", error));
    },
  };
  listen("controls", () => trigger("change"));
  if (location.search) announce("controls");
  const dialog = root.querySelector("dialog");
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  refreshList();
}
