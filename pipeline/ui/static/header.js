// The bridge to Gradio's controls, which call `window.legible`.

import { secretInAddress } from "./address.js";
import { known, refreshList, start } from "./checkpoints.js";
import { toControls, toForm, toTaught } from "./controls.js";
import { fill } from "./dom.js";
import { bindWords } from "./kind.js";
import { token } from "./server.js";
import { announce, change, listen } from "./view.js";

export function mount(root, trigger) {
  const { zerogpu, seconds } = root.querySelector("header").dataset;

  // ZeroGPU lends its GPU only to a Gradio event, so there a run starts through one. See zerogpu.py.
  const pending = new Map();
  const throughGradio = (form) =>
    new Promise((resolve, reject) => {
      const attempt = Date.now();
      pending.set(attempt, ({ id, error }) => (error ? reject(new Error(error)) : resolve(id)));
      token().then((token) => trigger("submit", { form, token, attempt }), reject);
    });
  const send = zerogpu === "true" ? throughGradio : undefined;

  window.legible = {
    fromControl(name, value) {
      // An empty field is being retyped, but no classes means all.
      if (value !== null && (value !== "" || name === "classes")) change({ [name]: value });
    },
    toControls,
    toForm,
    toTaught,
    // The field opens with a visitor's default. Anything else in it was typed, and stays.
    toSeconds: (value) => ({ __type__: "update", ...known.you.seconds, ...(value !== Number(seconds) && { value }) }),
    onGpuReply: (reply) => pending.get(reply.attempt)?.(reply),
    start(names, values) {
      announce("start-problem", null);
      const form = Object.fromEntries(names.map((name, i) => [name, values[i] ?? ""]));
      start(form, send).then(() => announce("started"), (error) => announce("start-problem", error));
    },
  };
  listen("controls", () => trigger("change"));
  listen("kind", () => trigger("select"));
  if (location.search) announce("controls");
  bindWords(root);

  let introduced;
  listen("checkpoints", async () => {
    if (introduced === (introduced = known.you.html)) return;
    const refused = secretInAddress && secretInAddress !== (await token());
    fill(root, { you: introduced, refusal: refused ? "The secret in that address is not this app's." : "" });
    trigger("input");
  });
  const dialog = root.querySelector("dialog");
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  refreshList();
}
