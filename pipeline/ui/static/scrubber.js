// Keeps some galleries on the slider's value: that value first, then the other stops, nearest first.

import { known } from "./checkpoints.js";
import { onVisibilityChange, openDialog, report, visible } from "./dom.js";
import { paint, unpack } from "./gallery.js";
import { get } from "./server.js";
import { listen, slider, view } from "./view.js";

const MAX_FRAMES = 600;
const RETRY_MS = 5000;
const STOPS = Array.from({ length: slider.maximum / slider.step + 1 }, (_, i) => i * slider.step);

const frames = new Map();
const keyOf = (source, guidance) => JSON.stringify([source, guidance]);

function remember(key, frame) {
  frames.set(key, frame);
  if (frames.size > MAX_FRAMES) frames.delete(frames.keys().next().value);
}

// `queries()` gives the settings of each gallery in `root`, by name.
export function scrub(root, queries) {
  const galleries = [...root.querySelectorAll("[data-gallery]")];
  let request = null;
  let failed = null;
  let painted = {};

  function update() {
    if (!known.html) return; // the versions are not known yet
    if (!visible(root)) return request?.controller.abort();
    const asked = galleries.map((gallery) => queries()[gallery.dataset.gallery]);
    // A run's weights change as it trains, so frames are kept by version.
    const sources = asked.map((query) => {
      const { version, live } = known.entries[query.checkpoint] ?? {};
      return { ...query, version, live: live || "" };
    });
    const has = (guidance) => sources.every((source) => frames.has(keyOf(source, guidance)));
    const byDistance = [view.guidance, ...STOPS.toSorted((a, b) => Math.abs(a - view.guidance) - Math.abs(b - view.guidance))];

    show(sources, byDistance.find(has));
    root.ariaBusy = !has(view.guidance);
    root.dataset.stops = STOPS.filter(has).length;

    const live = sources.some((source) => source.live);
    const next = byDistance.slice(0, live ? 1 : undefined).find((guidance) => !has(guidance));
    const subject = JSON.stringify(asked);
    const urgent = next === view.guidance;
    if (failed !== subject) report(root, (failed = null));
    // An urgent request is left to finish while the thumb moves on, or a long drag would show nothing.
    if (request && (request.subject !== subject || (urgent && !request.urgent))) request.controller.abort();
    if (!request && next !== undefined && !failed) load(sources, next, { subject, urgent });
  }

  async function load(sources, guidance, purpose) {
    request = { ...purpose, controller: new AbortController() };
    const { signal } = request.controller;
    const fetchFrame = async (source) => {
      const key = keyOf(source, guidance);
      if (frames.has(key)) return;
      remember(key, unpack(await get("frame", { ...source, guidance, fill: purpose.urgent ? "" : 1 }, signal)));
    };
    try {
      await Promise.all(sources.map(fetchFrame));
    } catch (error) {
      if (!signal.aborted) {
        failed = purpose.subject;
        report(root, error);
        setTimeout(() => ((failed = null), update()), RETRY_MS);
      }
    }
    request = null;
    update();
  }

  function show(sources, guidance) {
    const key = keyOf(sources, guidance);
    if (guidance === undefined || key === painted.key) return;
    painted = { key, sources, guidance };
    galleries.forEach((gallery, i) => paint(gallery, frames.get(keyOf(sources[i], guidance)), ` at w = ${guidance}`));
    root.dataset.shown = guidance;
  }

  galleries.forEach((gallery, i) =>
    gallery.addEventListener("click", (event) => {
      const row = event.target.closest(".sample")?.dataset.row;
      if (row === undefined) return;
      get("inspect", { ...painted.sources[i], guidance: painted.guidance, row }).then(openDialog, (e) => report(root, e));
    }),
  );
  for (const name of ["view", "checkpoints", "run"]) listen(name, update);
  onVisibilityChange(root, update);
}
