// The models that this visitor can choose, and the run that the after gallery shows.

import { get, post } from "./server.js";
import { announce, change, linked, listen, view } from "./view.js";

const LIST_MS = 4000;
const WATCH_MS = 1500; // drawing more often takes the cores that a local run trains on
const EAGER_MS = 200; // while a run is about to begin or end

export const known = { entries: {}, html: "", you: null, run: null, detail: false };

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
    if (first && going && !linked.has("after")) open(going);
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

export function open(id) {
  const { digits, origin } = known.entries[id];
  change({ after: id, digits, before: origin in known.entries ? origin : view.before });
  announce("controls");
}

export async function start(form, send = (query) => post("start", query)) {
  const id = await send({ ...form, checkpoint: view.before });
  known.entries[id] = { label: "New run", run: true, live: true, digits: form.digits, origin: view.before };
  open(id);
  await refreshList();
}

export async function command(name) {
  await post(name, { run: view.after });
  if (name === "delete") change({ before: view.before === view.after ? "base" : view.before, after: "tuned" });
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
    select.addEventListener("change", () => change({ [side]: select.value }));
    listen("checkpoints", update);
    listen("view", update);
    update();
  }
}
