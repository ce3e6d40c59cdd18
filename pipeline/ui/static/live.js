// The run that the after gallery shows: its status, Stop, and its curves.

import { command, known } from "./checkpoints.js";
import { fill, onAction, report, visible } from "./dom.js";
import { listen } from "./view.js";

export function mount(root) {
  const panel = root.querySelector(".run");
  let unreachable = false;
  let justStarted = false;

  function update() {
    panel.hidden = !known.run;
    if (known.run) fill(root, known.run.html);
    if (known.run && justStarted) {
      justStarted = false;
      if (visible(root)) root.querySelector("[data-follow]").scrollIntoView({ block: "nearest" });
    }
    if (unreachable) report(root, (unreachable = null));
  }

  listen("run", update);
  listen("problem", (error) => report(root, (unreachable = error)));
  listen("start-problem", (error) => {
    report(root, error);
    if (error && visible(root)) root.querySelector(".problem").scrollIntoView({ block: "nearest" });
  });
  listen("started", () => (justStarted = true));
  onAction(root, { stop: () => command("stop"), resume: () => command("resume") });
  update();
}
