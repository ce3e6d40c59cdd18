// The Studio tab: one run in full, and the list of runs.

import { fetchList, kindOf, known, show, showRun } from "./checkpoints.js";
import { standInForDock } from "./dock.js";
import { fill, onAction, openDialog, reveal } from "./dom.js";
import { mark } from "./form.js";
import { describe } from "./kind.js";
import { bindMeasuring } from "./measuring.js";
import { bindNewRun } from "./new_run.js";
import { download, post } from "./server.js";
import { snapshotScrubber } from "./snapshots.js";
import { listen, view } from "./view.js";
import { watch } from "./watching.js";

export function mount(root) {
  const [card, preview] = [root.querySelector(".run"), root.querySelector(".preview")];
  const updateSnapshots = snapshotScrubber(root.querySelector(".snapshots"));
  // Until one is chosen, the newest.
  const run = () => view.run || Object.keys(known.entries).find((id) => known.entries[id].own);
  const entry = () => known.entries[run()];
  let justOpened = false;

  function open(id) {
    justOpened = true;
    show({ run: id });
    refresh();
  }

  function update() {
    fill(root, { runs: known.html });
    for (const button of root.querySelectorAll(".runs button")) button.ariaCurrent = button.dataset.run === run();
    preview.hidden = Boolean(run());
    if (run()) describe(card, kindOf(run()));
  }

  const refresh = watch(card, run, {
    detail: true,
    shown({ snapshot }) {
      updateSnapshots(run(), snapshot);
      if (justOpened) reveal(card.querySelector(".title"));
      justOpened = false;
    },
  });

  // The dialog stays open if `confirm` fails or returns false.
  function ask(name, confirm) {
    const dialog = openDialog(root.querySelector(`template[data-dialog=${name}]`).innerHTML);
    const id = run();
    onAction(dialog.querySelector(".ask"), {
      cancel: () => dialog.close(),
      async confirm() {
        if ((await confirm(id)) === false) return;
        dialog.close();
        await fetchList();
        await refresh();
      },
    });
    return dialog;
  }

  onAction(root, {
    open: (button) => open(button.dataset.run),
    show: () => showRun(run()),
    download: () => download("download", { run: run() }, `${entry().label}.zip`),
    animation: () => download("animation", { run: run() }, `${entry().label}.gif`),
    rename() {
      function refused(error) {
        mark(input, dialog.querySelector(".fault"), error.message);
        return false;
      }
      const dialog = ask("rename", (run) => post("rename", { run, name: input.value }).catch(refused));
      const input = Object.assign(dialog.querySelector("input"), { value: entry().label });
      input.addEventListener("input", () => mark(input, dialog.querySelector(".fault"), null));
      input.select();
    },
    delete(button) {
      const dialog = ask("delete", async (run) => {
        await post("delete", { run });
        if (run in known.entries) known.entries[run].deletedHere = true;
      });
      dialog.querySelector("bdi").textContent = entry().label;
      dialog.querySelector(".consequence").textContent = button.dataset.consequence;
    },
  });

  listen("checkpoints", update);
  listen("controls", update);
  update();
  standInForDock(card);
  bindNewRun(root.querySelector("#new-run"), preview, open);
  bindMeasuring(root.querySelector(".measure"));
}
