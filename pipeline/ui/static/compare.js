// The first tab: the same noise before and after, and a run that one click starts.

import { known, show, showRun } from "./checkpoints.js";
import { standInForDock } from "./dock.js";
import { onAction, openDialog, reveal, visible } from "./dom.js";
import { bindWords } from "./kind.js";
import { bindPickers } from "./pickers.js";
import { bindRunForm } from "./run_form.js";
import { scrub } from "./scrubber.js";
import { download, get } from "./server.js";
import { link, listen, settings, view } from "./view.js";
import { watch } from "./watching.js";
import { bindWriting } from "./writing.js";

export function mount(root) {
  const [pair, footing, card, form] = [".pair", ".footing", ".run", "#teach"].map((part) => root.querySelector(part));
  bindPickers(pair);
  [pair, footing].forEach(bindWords);
  scrub(pair, () => ({
    before: { ...settings(), checkpoint: view.before },
    after: { ...settings(), checkpoint: view.after },
  }));

  function describeSides() {
    const [before, after] = pair.querySelectorAll(".about");
    const { about, live, own } = known.entries[view.after];
    before.textContent = known.entries[view.before].about;
    after.textContent = view.after === view.before ? "The same model, until you start a fine-tune." : about;
    form.hidden = Boolean(live && own); // the run's card takes its place
  }
  for (const name of ["controls", "checkpoints", "run"]) listen(name, describeSides);
  describeSides();

  let justOpened = false;
  const refresh = watch(card, () => known.entries[view.after].run && view.after, {
    shown() {
      if (justOpened) [card, pair.querySelector(".samples")].forEach(reveal);
      justOpened = false;
    },
  });
  listen("run shown", () => {
    justOpened = true;
    refresh();
  });
  standInForDock(card);
  bindWriting(root.querySelector("#write"));
  bindRunForm(form, {
    origin: () => view.before,
    checked: ({ lesson }) => (form.querySelector(".lesson").textContent = lesson),
    started: (id) => visible(root) && showRun(id),
  });

  onAction(root, {
    studio: () => show({ tab: "studio", run: view.after }),
    sheet({ dataset: { light = false } }) {
      const name = `${known.entries[view.after].label}, guidance ${view.guidance}, seed ${view.seed}.png`;
      return download("sheets", { ...view, light }, name);
    },
    async reproduce() {
      const { html, references } = await get("reproduce", view);
      openDialog(html).querySelector("[data-code=link]").textContent = link(references);
    },
  });
}
