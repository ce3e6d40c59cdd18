// A live run is always in sight: when no card on screen has its Stop, it is shown over the bottom of the window.

import { known, liveRuns, showRun } from "./checkpoints.js";
import { onAction } from "./dom.js";
import { announce, view } from "./view.js";
import { watch } from "./watching.js";

const WHOLE = 0.95;
const onScreen = new Set();
const observer = new IntersectionObserver(
  (changes) => {
    for (const { target, intersectionRatio } of changes)
      onScreen[intersectionRatio >= WHOLE ? "add" : "delete"](target);
    announce("sight");
  },
  { threshold: [0, WHOLE] },
);

export const standInForDock = (card) => observer.observe(card.querySelector(".title > .toolbar"));

export function bindDock(dock) {
  function outOfSight() {
    const inSight = [...onScreen].map((toolbar) => toolbar.closest(".run").dataset.run);
    const isOnBoard = (run) => view.tab === "game" && known.entries[run].game; // which shows its own progress
    return liveRuns().find((run) => !inSight.includes(run) && !isOnBoard(run));
  }
  watch(dock, outOfSight);
  onAction(dock, { show: () => showRun(dock.dataset.run) });
}
