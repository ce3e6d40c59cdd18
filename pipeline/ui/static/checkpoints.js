// The models that this visitor can choose, and which of them each place on the page shows.

import { adopt } from "./kind.js";
import { notify } from "./notices.js";
import { polling } from "./polling.js";
import { get } from "./server.js";
import { announce, change, defaults, listen, shownModel, view } from "./view.js";

export const LIST_MS = 4000;
const REDRAW_MS = 6000; // a run that is training is drawn this seldom, since the work takes a core from it
export const SLOTS = ["before", "after", "model", "run"];

// As catalogue.py sends it.
export const known = { entries: {}, kinds: {}, html: "", you: null };

// Changes when a model is worth drawing again.
export function edition(reference) {
  const { version, live } = known.entries[reference] ?? {};
  return live ? Math.floor(Date.now() / REDRAW_MS) : version;
}

export const kindOf = (reference) => known.kinds[known.entries[reference]?.kind];
export const alike = (a, b) => known.entries[a]?.kind === known.entries[b]?.kind;
export const slotsOf = (of) => Object.fromEntries(SLOTS.map((slot) => [slot, of[slot] ?? ""]));
// Oldest first, which is the order that they train in.
export const liveRuns = () =>
  Object.keys(known.entries)
    .filter((id) => known.entries[id].live && known.entries[id].own)
    .reverse();

let [asked, answered] = [0, 0];
export async function fetchList(signal) {
  const turn = ++asked;
  const list = await get("checkpoints", slotsOf(view), signal);
  if (turn < answered) return; // it may lack a run that the newer list has
  answered = turn;
  const old = known.entries;
  Object.assign(known, list);
  const gone = SLOTS.map((slot) => view[slot]).find((name) => old[name]?.run && !known.entries[name]);
  if (gone && !old[gone].deletedHere) notify("gone", `The run “${old[gone].label}” has been deleted, or has expired.`);
  replaceMissing();
}

export const refreshList = polling(
  (signal) =>
    fetchList(signal).then(
      () => notify("list", null),
      (error) => signal.aborted || notify("list", `The list of models and runs could not be fetched. ${error.message}`),
    ),
  () => (liveRuns().length ? 3 : 1) * LIST_MS, // a live run's own watcher tells when it ends
);
document.addEventListener("visibilitychange", refreshList);
listen("reconnected", refreshList);

// Every change of model or tab comes through here, so that the settings always suit the model on show.
export function show(changes, settings = {}) {
  const own = adopt(kindOf(shownModel({ ...view, ...changes })));
  change({ ...own, ...changes, ...settings });
  announce("controls");
}

// What to show beside a model: what it became or came from, or else itself.
export function partner(side, reference) {
  if (side === "after") return known.entries[reference].start ?? reference;
  return Object.keys(known.entries).find((other) => known.entries[other].start === reference) ?? reference;
}

// A run brings its own start. Otherwise the other side stays, if it is of the same kind.
export function pairWith(side, reference, other) {
  const stays =
    other in known.entries && alike(other, reference) && !(side === "after" && known.entries[reference].run);
  return { [side === "before" ? "after" : "before"]: stays ? other : partner(side, reference), [side]: reference };
}

export function showRun(id) {
  show({ tab: defaults.tab, ...pairWith("after", id) }, { classes: known.entries[id].classes });
  announce("run shown");
}

function replaceMissing() {
  const has = (slot) => view[slot] in known.entries;
  const changes = Object.fromEntries(
    ["model", "run"].filter((slot) => view[slot] && !has(slot)).map((slot) => [slot, ""]),
  );
  if (!has("before") || !has("after")) {
    const side = has("after") ? "after" : "before";
    Object.assign(changes, pairWith(side, has(side) ? view[side] : defaults.before));
  }
  if (Object.keys(changes).length) show(changes);
  announce("checkpoints");
}
