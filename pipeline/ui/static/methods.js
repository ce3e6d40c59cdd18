// The guidance methods side by side.

import { bindPickers } from "./checkpoints.js";
import { bindWords, kind } from "./kind.js";
import { scrub } from "./scrubber.js";
import { settings, view } from "./view.js";

export function mount(root) {
  const query = (method) => ({ ...settings(), method, checkpoint: view.before });
  bindPickers(root);
  bindWords(root);
  scrub(root, () => Object.fromEntries(kind.methods.map((method) => [method, query(method)])));
}
