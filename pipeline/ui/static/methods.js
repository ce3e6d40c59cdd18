// The guidance methods side by side.

import { bindPickers } from "./checkpoints.js";
import { scrub } from "./scrubber.js";
import { settings, view } from "./view.js";

export function mount(root) {
  const methods = [...root.querySelectorAll("[data-gallery]")].map((gallery) => gallery.dataset.gallery);
  bindPickers(root);
  scrub(root, () => Object.fromEntries(methods.map((method) => [method, { ...settings(), method, checkpoint: view.before }])));
}
