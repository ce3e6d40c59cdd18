// The kind of model on show, as kinds.py describes it.

import { announce, defaults, linked, listen, view } from "./view.js";

const header = document.querySelector("header[data-kind]");
export const kind = { id: header.dataset.kindId, ...JSON.parse(header.dataset.kind) };

const NOT_CARRIED_OVER = ["classes", "sampler", "steps"]; // they mean something else to another model
let opened = false;

export const applies = (name) => kind.controls[name]?.visible !== false;

// Returns what must change in the view. What the user chose stays, if this kind can take it.
export function adopt(id, description) {
  const [first, same] = [!opened, id === kind.id];
  opened = true;
  if (same && !first) return {};
  Object.assign(kind, { id, ...description });
  const chosen = (name) => (first && linked.has(name)) || view[name] !== defaults[name];
  const fits = (name) => applies(name) && (name !== "method" || kind.methods.includes(view.method));
  const stays = (name) => chosen(name) && fits(name) && (first || !NOT_CARRIED_OVER.includes(name));
  const changes = Object.entries(kind.view).filter(([name, value]) => !stays(name) && (!same || value !== view[name]));
  Object.assign(defaults, kind.view);
  if (!same) announce("kind");
  return Object.fromEntries(changes);
}

export function bindWords(root) {
  const update = () => root.querySelectorAll("[data-says]").forEach((e) => (e.textContent = kind.words[e.dataset.says]));
  listen("kind", update);
  update();
}
