// Asks for the trade-off one scale at a time, for as long as someone is looking.

import { bindPickers, known } from "./checkpoints.js";
import { fill, onVisibilityChange, report, visible } from "./dom.js";
import { bindWords, kind } from "./kind.js";
import { get } from "./server.js";
import { listen, settings, view } from "./view.js";

export function mount(root) {
  let subject, controller;

  async function measure(query, signal) {
    for (let points = 0, complete = false; !complete; points++) {
      const reply = await get("tradeoff", { ...query, points }, signal);
      fill(root, { tradeoff: reply.html });
      root.ariaBusy = !(complete = reply.complete);
    }
  }

  function update() {
    root.style.setProperty("--guidance", view.guidance);
    const query = { ...settings(), checkpoint: view.before };
    const { live, version } = known.entries[view.before] ?? {};
    const wanted = visible(root) && kind.methods.length > 0;
    if (subject === (subject = wanted && JSON.stringify([query, live || version]))) return;
    controller?.abort();
    controller = new AbortController();
    report(root, wanted && live ? new Error("This run is still training. It will be measured when it ends.") : null);
    fill(root, { tradeoff: "" });
    root.ariaBusy = false;
    if (subject && !live) measure(query, controller.signal).catch((error) => report(root, error));
  }

  bindPickers(root);
  bindWords(root);
  listen("view", update);
  listen("checkpoints", update);
  onVisibilityChange(root, update);
}
