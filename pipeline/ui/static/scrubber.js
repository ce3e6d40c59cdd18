// Keeps some galleries on the slider's value: that value first, then the other stops, nearest first.

import { edition, known } from "./checkpoints.js";
import { act, onVisibilityChange, openDialog, report, visible } from "./dom.js";
import { blank, paint, unpack } from "./gallery.js";
import { kind } from "./kind.js";
import { get } from "./server.js";
import { defaults, listen, slider, view } from "./view.js";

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
// The options let it follow another route with other pictures. Returns a way to look at `queries()` again.
export function scrub(root, queries, { route = "frame", parse = unpack, draw = paint, clear = blank } = {}) {
  const everyGallery = [...root.querySelectorAll("[data-gallery]")];
  let galleries = [];
  let request = null;
  let failed = null;
  let retryAt = 0;
  let painted = {};
  const resting = (subject) => failed === subject && Date.now() < retryAt;

  function update() {
    if (!visible(root)) return request?.controller.abort();
    const byName = queries();
    galleries = everyGallery.filter((gallery) => gallery.dataset.gallery in byName);
    for (const gallery of everyGallery) gallery.hidden = !galleries.includes(gallery);
    const asked = galleries.map((gallery) => byName[gallery.dataset.gallery]);
    // A run's weights change as it trains, so frames are kept by version. At the default scale it draws itself.
    const sources = asked.map((query) => {
      const { version, live } = known.entries[query.checkpoint] ?? {};
      const isFree = view.guidance === defaults.guidance;
      return { ...query, version: isFree ? version : edition(query.checkpoint), live: Boolean(live) };
    });
    const has = (guidance) => sources.every((source) => frames.has(keyOf(source, guidance)));
    const byDistance = [
      view.guidance,
      ...STOPS.toSorted((a, b) => Math.abs(a - view.guidance) - Math.abs(b - view.guidance)),
    ];

    show(sources, byDistance.find(has));
    root.ariaBusy = !has(view.guidance);
    root.dataset.stops = STOPS.filter(has).length;

    const live = sources.some((source) => source.live);
    const next = byDistance.slice(0, live || !kind.fill_stops ? 1 : undefined).find((guidance) => !has(guidance));
    const subject = JSON.stringify(asked);
    const urgent = next === view.guidance;
    if (failed !== subject || next === undefined) report(root, (failed = null));
    // An urgent request is left to finish while the thumb moves on, or a long drag would show nothing.
    if (request && (request.subject !== subject || (urgent && !request.urgent))) request.controller.abort();
    if (!request && next !== undefined && !resting(subject)) load(sources, next, { subject, urgent });
  }

  async function load(sources, guidance, purpose) {
    request = { ...purpose, controller: new AbortController() };
    const { signal } = request.controller;
    const fetchFrame = async (source) => {
      const key = keyOf(source, guidance);
      if (frames.has(key)) return;
      remember(key, parse(await get(route, { ...source, guidance, fill: !purpose.urgent }, signal)));
    };
    try {
      await Promise.all(sources.map(fetchFrame));
      report(root, (failed = null));
    } catch (error) {
      if (!signal.aborted) {
        [failed, retryAt] = [purpose.subject, Date.now() + RETRY_MS];
        report(root, error);
        setTimeout(update, RETRY_MS + 1);
      }
    }
    request = null;
    update();
  }

  function show(sources, guidance) {
    if (guidance === undefined) {
      if (painted.kind === kind.id) return;
      painted = {}; // what is there is another kind's, and a large model takes many seconds
      galleries.forEach(clear);
      return;
    }
    const key = keyOf(sources, guidance);
    if (key === painted.key) return;
    painted = { key, kind: kind.id, galleries, sources, guidance };
    const note = kind.methods.length ? ` at w = ${guidance}` : "";
    galleries.forEach((gallery, i) => draw(gallery, frames.get(keyOf(sources[i], guidance)), note));
    root.dataset.shown = guidance;
  }

  for (const gallery of everyGallery) {
    gallery.addEventListener("click", (event) => {
      const cell = event.target.closest("button.sample");
      const source = painted.sources?.[painted.galleries.indexOf(gallery)];
      if (!cell || !source) return;
      const query = { ...source, guidance: painted.guidance, row: cell.dataset.row };
      act(event, cell, "inspect", async () => openDialog(await get("inspect", query)));
    });
  }
  for (const name of ["view", "checkpoints", "run"]) listen(name, update);
  onVisibilityChange(root, update);
  return update;
}
