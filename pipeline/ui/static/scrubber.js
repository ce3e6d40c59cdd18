// Keeps some galleries on the slider's value: that value first, then the other stops, nearest first.

import { known } from "./checkpoints.js";
import { onVisibilityChange, openDialog, report, visible } from "./dom.js";
import { paint, unpack } from "./gallery.js";
import { kind } from "./kind.js";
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

// `queries()` gives the settings of each gallery in `root`, by name. Any other is hidden.
export function scrub(root, queries) {
  const everyGallery = [...root.querySelectorAll("[data-gallery]")];
  let galleries = [];
  let request = null;
  let failed = null;
  let painted = {};

  function update() {
    if (!known.html) return; // the versions are not known yet
    if (!visible(root)) return request?.controller.abort();
    const byName = queries();
    galleries = everyGallery.filter((gallery) => gallery.dataset.gallery in byName);
    for (const gallery of everyGallery) gallery.hidden = !galleries.includes(gallery);
    const asked = galleries.map((gallery) => byName[gallery.dataset.gallery]);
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
    const next = byDistance.slice(0, live || !kind.fill_stops ? 1 : undefined).find((guidance) => !has(guidance));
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
    if (guidance === undefined) {
      if (painted.kind === kind.id) return;
      painted = {}; // what is there is another kind's, and a large model takes many seconds
      for (const gallery of galleries) gallery.querySelector(".rate").textContent = "Drawing…";
      return;
    }
    const key = keyOf(sources, guidance);
    if (key === painted.key) return;
    painted = { key, kind: kind.id, galleries, sources, guidance };
    const note = kind.methods.length ? ` at w = ${guidance}` : "";
    galleries.forEach((gallery, i) => paint(gallery, frames.get(keyOf(sources[i], guidance)), note));
    root.dataset.shown = guidance;
  }

  for (const gallery of everyGallery) {
    gallery.addEventListener("click", (event) => {
      const row = event.target.closest(".sample")?.dataset.row;
      const source = painted.sources?.[painted.galleries.indexOf(gallery)];
      if (row === undefined || !source) return;
      get("inspect", { ...source, guidance: painted.guidance, row }).then(openDialog, (error) => report(root, error));
    });
  }
  for (const name of ["view", "checkpoints", "run"]) listen(name, update);
  onVisibilityChange(root, update);
}
