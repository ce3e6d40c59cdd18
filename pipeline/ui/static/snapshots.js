// A scrubber through a run's snapshots. It follows the newest until it is moved back.

import { known } from "./checkpoints.js";
import { paint, unpack } from "./gallery.js";
import { get } from "./server.js";
import { view } from "./view.js";

export function snapshotScrubber(root) {
  const range = root.querySelector("input");
  let run, newest;
  let snapshots = [];

  function show() {
    root.hidden = !snapshots.length;
    const snapshot = snapshots[range.value];
    if (!snapshot) return;
    paint(root.querySelector("[data-gallery]"), snapshot, "", "div");
    root.querySelector("output").textContent = `Iteration ${snapshot.iteration}, ${Math.round(snapshot.seconds)} s`;
  }
  range.addEventListener("input", show);

  return async function update() {
    if (!known.run || (run === view.after && newest === known.run.snapshot)) return;
    // A resumed run may have gone back to its last save.
    if (run !== view.after || known.run.snapshot < newest) snapshots = [];
    const asked = ([run, newest] = [view.after, known.run.snapshot]).join();
    const more = await get("snapshots", { run, since: (snapshots.at(-1)?.iteration ?? -1) + 1 });
    if (asked !== [run, newest].join()) return;
    const following = !snapshots.length || range.value === range.max;
    snapshots.push(...more.map(unpack));
    range.max = snapshots.length - 1;
    if (following) range.value = range.max;
    show();
  };
}
