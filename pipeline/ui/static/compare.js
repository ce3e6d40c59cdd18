// The before and after galleries.

import { bindPickers } from "./checkpoints.js";
import { onAction, openDialog } from "./dom.js";
import { bindWords } from "./kind.js";
import { scrub } from "./scrubber.js";
import { download, get } from "./server.js";
import { link, settings, view } from "./view.js";

export function mount(root) {
  bindPickers(root);
  bindWords(root);
  scrub(root, () => ({
    before: { ...settings(), checkpoint: view.before },
    after: { ...settings(), checkpoint: view.after },
  }));
  onAction(root, {
    sheet: () => download("sheets", view, `legible-guidance-${view.guidance}-seed-${view.seed}.png`),
    async reproduce() {
      const { html, references } = await get("reproduce", view);
      openDialog(html).querySelector("[data-code=link]").textContent = link(references);
    },
  });
}
