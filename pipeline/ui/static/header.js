// The bridge to Gradio's controls, which call `window.legible`.

import { refreshList, start } from "./checkpoints.js";
import { token } from "./server.js";
import { announce, change, listen, view } from "./view.js";

export function mount(root, trigger) {
  // ZeroGPU lends its GPU only to a Gradio event, so there a run starts through one. See zerogpu.py.
  const pending = new Map();
  const throughGradio = (form) =>
    new Promise((resolve, reject) => {
      const attempt = Date.now();
      pending.set(attempt, ({ id, error }) => (error ? reject(new Error(error)) : resolve(id)));
      trigger("submit", { form, token, attempt });
    });
  const send = root.querySelector("header").dataset.zerogpu === "true" ? throughGradio : undefined;

  window.legible = {
    fromControl(name, value) {
      if (value !== null && value !== "") change({ [name]: value }); // an empty field is being retyped
    },
    toControls: (names) => names.map((name) => view[name]),
    onGpuReply: (reply) => pending.get(reply.attempt)?.(reply),
    start(names, values) {
      announce("start-problem", null);
      const form = Object.fromEntries(names.map((name, i) => [name, values[i] ?? ""]));
      start(form, send).then(() => announce("started"), (error) => announce("start-problem", error));
    },
  };
  listen("controls", () => trigger("change"));
  if (location.search) announce("controls");
  const dialog = root.querySelector("dialog");
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  refreshList();
}
