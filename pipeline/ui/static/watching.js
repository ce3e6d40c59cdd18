// Keeps a part of the page on one run, for as long as that part is on show.

import { fetchList, known, LIST_MS, refreshList } from "./checkpoints.js";
import { fill, onAction, onVisibilityChange, report, visible } from "./dom.js";
import { polling } from "./polling.js";
import { get, post } from "./server.js";
import { announce, listen } from "./view.js";

const WATCH_MS = 1500; // drawing more often takes the cores that a local run trains on
const EAGER_MS = 200; // while a run is about to begin or end

// `root` has the parts of templates/run.html, and is hidden while `which()` names no run. Returns a way to ask now.
export function watch(root, which, { detail = false, shown = () => {} } = {}) {
  const place = root.parentElement;
  let state = null;

  async function refresh(signal) {
    const run = which();
    if (!run || !visible(place)) return;
    try {
      state = await get("watch", { run, detail }, signal);
    } catch (error) {
      if (signal.aborted) return;
      root.hidden = false;
      report(root, error, "watch");
      return refreshList(); // it may have been deleted
    }
    report(root, null, "watch");
    fill(root, state.html);
    root.hidden = false;
    root.dataset.run = run;
    const entry = known.entries[run] ?? {};
    if (entry.live !== state.live) refreshList();
    Object.assign(entry, { version: state.version, live: state.live });
    shown(state);
    announce("run");
  }
  const now = polling(refresh, () => (state?.changing ? EAGER_MS : state?.busy ? WATCH_MS : LIST_MS));

  let watched, wasVisible;
  function update() {
    const [isOther, hasAppeared] = [watched !== which(), !wasVisible && visible(place)];
    [watched, wasVisible] = [which(), visible(place)];
    if (isOther) {
      [root.hidden, state] = [true, null];
      root.querySelectorAll(".problem[role=alert]").forEach((slot) => slot.replaceChildren());
    }
    if (isOther || hasAppeared) now();
  }

  const command = (name) => async () => {
    await post(name, { run: which() });
    await Promise.all([now(), fetchList()]);
  };
  onAction(root, { stop: command("stop"), resume: command("resume") });
  for (const name of ["controls", "checkpoints", "sight"]) listen(name, update);
  onVisibilityChange(place, update);
  update();
  return now;
}
