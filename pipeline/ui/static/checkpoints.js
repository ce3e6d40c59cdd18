// The models that this visitor can choose, and the run that the after gallery shows.

import { adopt } from "./kind.js";
import { get, post } from "./server.js";
import { announce, change, defaults, linked, listen, view } from "./view.js";

const LIST_MS = 4000;
const WATCH_MS = 1500; // drawing more often takes the cores that a local run trains on
const EAGER_MS = 200; // while a run is about to begin or end

export const known = { entries: {}, kinds: {}, html: "", you: null, run: null, detail: false };

// Makes `refresh` repeat, and lets anyone ask for it now. A reply that a later call overtook is dropped.
function polling(refresh, delay) {
  let timer, controller;
  return async function now() {
    clearTimeout(timer);
    controller?.abort();
    const { signal } = (controller = new AbortController());
    if (!document.hidden) await refresh(signal).catch((error) => signal.aborted || announce("problem", error));
    if (!signal.aborted) timer = setTimeout(now, delay());
  };
}

export const refreshList = polling(
  async (signal) => {
    const first = !known.html;
    Object.assign(known, await get("checkpoints", { before: view.before, after: view.after }, signal));
    const going = Object.keys(known.entries).find((id) => known.entries[id].live);
    if (first) choose(linked.has("after") && !linked.has("before") ? "after" : "before");
    if (first && going && !linked.has("after") && (!linked.has("before") || alike(going, view.before))) open(going);
    announce("checkpoints");
    if (known.entries[view.after]?.run !== Boolean(known.run)) refreshRun();
  },
  () => (known.run?.live ? 3 : 1) * LIST_MS,
);

export const refreshRun = polling(
  async (signal) => {
    const entry = known.entries[view.after];
    const wasLive = known.run?.live;
    known.run = entry?.run ? await get("watch", { run: view.after, detail: known.detail || "" }, signal) : null;
    if (known.run) Object.assign(entry, { version: known.run.version, live: known.run.live });
    if (known.run && known.run.live !== wasLive) refreshList();
    announce("run");
  },
  () => (known.run?.changing ? EAGER_MS : known.run?.busy ? WATCH_MS : LIST_MS),
);

let watched = view.after;
listen("view", () => {
  if (watched === view.after) return;
  [watched, known.run] = [view.after, null];
  announce("run");
  refreshRun();
});
document.addEventListener("visibilitychange", () => refreshList().then(refreshRun));

const alike = (a, b) => known.entries[a]?.kind === known.entries[b]?.kind;

// What to show beside a model: what it became or came from, or else itself.
function partner(side, reference) {
  const others = Object.keys(known.entries).filter((other) => alike(other, reference));
  if (side === "before") return others.find((other) => known.entries[other].origin === reference) ?? reference;
  return others.find((other) => other === known.entries[reference].origin) ?? others[0];
}

// The other side and the settings follow a model of another kind. One that is not known is left to be reported.
function choose(side, reference = view[side], changes = {}) {
  const other = side === "before" ? "after" : "before";
  const pair = { [other]: view[other], [side]: reference, ...changes };
  const kind = known.entries[reference]?.kind;
  if (kind && pair[other] in known.entries && !alike(pair[other], reference)) pair[other] = partner(side, reference);
  const own = kind ? adopt(kind, known.kinds[kind]) : {};
  change({ ...own, ...pair });
  if (Object.keys({ ...own, ...changes }).length) announce("controls");
}

export function open(id) {
  const { classes, origin } = known.entries[id];
  choose("after", id, { classes, ...(origin in known.entries && { before: origin }) });
}

export async function start(form, send = (query) => post("start", query)) {
  const origin = view.before;
  const id = await send({ ...form, checkpoint: origin });
  const kind = known.entries[origin]?.kind;
  const classes = form.classes.trim() || defaults.classes;
  known.entries[id] = { label: "New run", run: true, live: true, kind, classes, origin };
  open(id);
  await refreshList();
}

export async function command(name) {
  const run = view.after;
  await post(name, { run });
  if (name === "delete") {
    const origin = known.entries[run]?.origin;
    delete known.entries[run];
    const before = [view.before, origin, defaults.before].find((reference) => reference in known.entries);
    choose("before", before, { after: partner("before", before) });
  }
  await Promise.all([refreshRun(), refreshList()]);
}

export function bindPickers(root) {
  for (const select of root.querySelectorAll("select[data-picks]")) {
    const side = select.dataset.picks;
    let listed;
    const update = () => {
      const options = Object.entries(known.entries).map(([reference, { label }]) => [label, reference]);
      if (listed !== (listed = JSON.stringify(options))) select.replaceChildren(...options.map((o) => new Option(...o)));
      select.value = view[side];
    };
    select.addEventListener("change", () => choose(side, select.value));
    listen("checkpoints", update);
    listen("view", update);
    update();
  }
}
