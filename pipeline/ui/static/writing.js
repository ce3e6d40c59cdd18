// The box on the first tab: one line of text in the hand of Before and of After, each with what Tesseract reads in it.

import { edition } from "./checkpoints.js";
import { onVisibilityChange, report, visible } from "./dom.js";
import { mark, onEdit } from "./form.js";
import { kind } from "./kind.js";
import { get } from "./server.js";
import { kept } from "./storage.js";
import { listen, settings, view } from "./view.js";

const MAX_LINES = 200;
const RETRY_MS = 5000;
const REST_MS = 120; // a new line is asked for once the thumb has rested, or a drag would wait for the cores

const texts = kept("texts"); // by kind of model
const lines = new Map();

export function bindWriting(form) {
  const [input, fault] = [form.elements.text, form.querySelector(".fault")];
  const figures = [...form.querySelectorAll("[data-line]")];
  let [text, request, failed, painted, moving] = ["", null, null, null, null];

  function queryFor({ dataset }) {
    const { classes, ...sampling } = settings();
    const checkpoint = view[dataset.line];
    return { ...sampling, checkpoint, text, guidance: view.guidance, version: edition(checkpoint) };
  }

  function update() {
    if (!visible(form)) return request?.controller.abort();
    const queries = figures.map(queryFor);
    const subject = JSON.stringify(queries.map(({ guidance, version, ...rest }) => rest));
    // A request is left to finish while the thumb moves on, or a long drag would show nothing.
    if (request && request.subject !== subject) request.controller.abort();
    const ready = !text.trim() || queries.every((query) => lines.has(JSON.stringify(query)));
    if (ready) show(queries);
    else if (!moving && !request && failed !== subject) load(queries, subject);
    form.ariaBusy = !ready && failed !== subject;
  }

  async function load(queries, subject) {
    request = { subject, controller: new AbortController() };
    const { signal } = request.controller;
    const fetchLine = async (query) => {
      const key = JSON.stringify(query);
      const line = lines.get(key) ?? (await withPicture(await get("line", query, signal)));
      lines.delete(key); // so that it is now the newest
      lines.set(key, line);
      if (lines.size > MAX_LINES) lines.delete(lines.keys().next().value);
    };
    try {
      await Promise.all(queries.map(fetchLine));
      if (!signal.aborted) show(queries);
    } catch (error) {
      if (!signal.aborted) fail(error, subject);
    }
    request = null;
    update();
  }

  function show(queries) {
    failed = null;
    mark(input, fault, null);
    report(form, null);
    if (painted === JSON.stringify(queries)) return;
    painted = JSON.stringify(queries);
    figures.forEach((figure, i) => paint(figure, lines.get(JSON.stringify(queries[i]))));
    form.dataset.shown = queries[0].guidance;
  }

  function fail(error, subject) {
    [failed, painted] = [subject, null];
    figures.forEach((figure) => paint(figure));
    const isText = error.field === "text";
    mark(input, fault, isText ? error.message : null);
    report(form, isText ? null : error);
    if (!isText) setTimeout(retry, RETRY_MS);
  }

  function rest() {
    moving = null;
    update();
  }

  function retry() {
    failed = null;
    update();
  }

  function adoptText() {
    text = input.value;
    update();
  }

  function adoptKind() {
    form.hidden = !kind.line;
    text = input.value = texts[kind.id] ?? kind.line;
    painted = null;
    figures.forEach((figure) => paint(figure));
  }

  onEdit(form, () => (texts[kind.id] = input.value), adoptText);
  listen("kind", adoptKind); // the view changes next
  listen("view", () => {
    requestAnimationFrame(() => setTimeout(update)); // after the frame that paints the galleries
    clearTimeout(moving);
    moving = setTimeout(rest, REST_MS);
  });
  for (const name of ["checkpoints", "run"]) listen(name, update);
  onVisibilityChange(form, update);
  adoptKind();
}

async function withPicture(line) {
  const picture = Object.assign(new Image(), { src: line.image, alt: line.text, decoding: "sync" });
  await picture.decode();
  picture.style.setProperty("--aspect", picture.naturalWidth / picture.naturalHeight);
  return { ...line, picture };
}

// A picture and its reading are painted in one go. Without a line, both go.
function paint(figure, line) {
  const [paper, reading] = [".paper", ".reading"].map((part) => figure.querySelector(part));
  paper.replaceChildren(...(line ? [line.picture.cloneNode()] : []));
  if (!line || line.label === null) return reading.replaceChildren();
  const label = Object.assign(document.createElement("span"), { className: "label", textContent: line.label || "nothing" });
  label.dataset.outcome = line.right ? "right" : line.label ? "wrong" : "unread";
  reading.replaceChildren("Tesseract reads ", label);
}
