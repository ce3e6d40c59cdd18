// The Studio tab: one run in full, the list of runs, and comparisons.

import { bindPickers, command, known, open, refreshRun } from "./checkpoints.js";
import { fill, onAction, onVisibilityChange, report, visible } from "./dom.js";
import * as live from "./live.js";
import { download, get } from "./server.js";
import { snapshotScrubber } from "./snapshots.js";
import { listen, view } from "./view.js";

export function mount(root) {
  live.mount(root);
  bindPickers(root);
  const updateSnapshots = snapshotScrubber(root.querySelector(".snapshots"));
  listen("run", () => visible(root) && updateSnapshots().catch((error) => report(root, error)));
  listen("checkpoints", () => fill(root, { runs: known.html }));
  fill(root, { runs: known.html });
  onVisibilityChange(root, () => known.detail !== (known.detail = visible(root)) && refreshRun());

  const pair = () => JSON.stringify([view.before, view.after, view.classes]);
  let compared;
  listen("view", () => compared !== pair() && fill(root, { comparison: "" }));
  onAction(root, {
    open(button) {
      open(button.dataset.run);
      root.scrollIntoView({ block: "start" });
    },
    download: () => download("download", { run: view.after }, `${view.after}.zip`),
    animation: () => download("animation", { run: view.after }, "legible-run.gif"),
    delete: () => confirm("Delete this run? One saved with --out is only taken off the list.") && command("delete"),
    async compare() {
      const asked = (compared = pair());
      fill(root, { comparison: "<p role='status'>Measuring on fresh noise…</p>" });
      const comparison = await get("compare", view).finally(() => fill(root, { comparison: "" }));
      if (asked === pair()) fill(root, { comparison });
    },
  });
}
