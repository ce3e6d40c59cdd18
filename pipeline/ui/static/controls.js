// The controls that the tabs share: Gradio's slider, and the form beside it.

import { bindChips } from "./chips.js";
import { onAction } from "./dom.js";
import { latest, mark, onEdit, setValue, showProblems } from "./form.js";
import { bindWords, kind } from "./kind.js";
import { get } from "./server.js";
import { change, listen, settings, shownModel, slider, view } from "./view.js";

const SEEDS = 100_000; // short enough to read out

export function mount(root, trigger) {
  const form = root.querySelector("form");
  const chips = bindChips(form);
  const updateSlider = bindSlider(trigger);
  const edits = {}; // typed, and not yet in the view
  let shown = {}; // the view, as the fields last had it

  const check = latest(form, async (signal) => {
    const ask = (changes) =>
      get("check_view", { ...settings(), ...changes, checkpoint: shownModel(), drawn: true }, signal);
    const asked = { ...edits };
    const reply = await ask(asked);
    const valid = Object.fromEntries(Object.entries(asked).filter(([name]) => !(name in reply.problems)));
    showProblems(form, reply.problems);
    chips.choose("classes" in reply.problems ? null : reply.classes);
    const isSound = ({ problems }) => !Object.keys(problems).length;
    if (!isSound(reply) && !isSound(await ask(valid))) return; // the valid ones may not suit the values that stay
    for (const name in valid) if (edits[name] === valid[name]) delete edits[name];
    change({ ...valid, ...("classes" in valid && { classes: reply.classes.text }) });
    shown = { ...settings(), kind: kind.id };
    showWhatApplies();
  });

  function showWhatApplies() {
    const [guided, everyMethod] = [kind.methods.length > 0, view.tab === "methods"];
    const hasInterval = guided && (everyMethod || view.tab === "tradeoff" || view.method === "interval");
    const applies = { method: guided && !everyMethod, interval_low: hasInterval, interval_high: hasInterval };
    for (const name in applies) form.querySelector(`[data-field=${name}]`).hidden = !applies[name];
    for (const option of form.elements.method.options) option.disabled = !kind.methods.includes(option.value);
    const changed = ["method", "sampler", "steps"].filter(
      (name) => view[name] !== kind.view[name] && applies[name] !== false,
    );
    form.querySelector(".sampling").classList.toggle("changed", changed.length > 0);
    updateSlider(kind.words[`scale-${everyMethod ? "methods" : view.method}`] ?? kind.words.scale);
  }

  function showView() {
    chips.offer(kind);
    for (const [name, value] of Object.entries(settings())) {
      if (shown.kind === kind.id && shown[name] === value) continue; // what is being typed there stays
      delete edits[name];
      setValue(form, name, value);
    }
    shown = { ...settings(), kind: kind.id };
    showWhatApplies();
    check();
  }

  onEdit(form, (input) => (edits[input.name] = input.value), check);
  onAction(form, {
    shuffle() {
      setValue(form, "seed", (edits.seed = Math.floor(Math.random() * SEEDS)));
      return check();
    },
  });
  bindWords(root);
  listen("controls", showView);
  showView();
}

// page.py connects Gradio's events to `window.legible`. Returns a function that updates the slider and its hint.
function bindSlider(trigger) {
  const fault = Object.assign(document.createElement("p"), { className: "fault", role: "alert" });
  let [properties, moved] = [{}, view.guidance];
  Object.assign((window.legible ??= {}), {
    fromSlider(value) {
      const isValid = value !== null && value >= slider.minimum && value <= slider.maximum;
      if (isValid && kind.methods.length) change({ guidance: (moved = value) });
      const input = document.querySelector("#guidance input[type=number]");
      if (!input || (isValid && !fault.textContent)) return;
      document.querySelector("#guidance").append(fault);
      mark(input, fault, isValid ? null : `Guidance must be a number from ${slider.minimum} to ${slider.maximum}`);
    },
    toSlider: () => ({ __type__: "update", ...properties, value: (moved = view.guidance) }),
  });
  // A drag is heard here first, which is sooner than through Gradio's event.
  document.addEventListener("input", ({ target }) => {
    if (target.matches("#guidance [type=range]")) window.legible.fromSlider(target.valueAsNumber);
  });
  return (info) => {
    const old = JSON.stringify(properties);
    properties = { info, visible: kind.methods.length > 0 };
    if (JSON.stringify(properties) !== old || moved !== view.guidance) trigger("change");
  };
}
