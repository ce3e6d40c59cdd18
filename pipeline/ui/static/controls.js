// What Gradio's controls should show for the model and the recipe. page.py calls these with their names.

import { applies, kind } from "./kind.js";
import { view } from "./view.js";

const update = (name, value) => ({ __type__: "update", ...kind.controls[name], value });

export const toControls = (names) => names.map((name) => update(name, view[name]));
export const toTaught = () => update("taught", kind.controls.taught.value);

let shown = kind.presets[document.querySelector("header[data-recipe]").dataset.recipe];

// A control that the user changed keeps its value, unless it no longer applies or is among those to `reset`.
export function toForm(recipe, names, values, reset) {
  const old = shown;
  shown = kind.presets[recipe];
  const stays = (name, value) => value !== old[name] && applies(name) && !reset.includes(name);
  return names.map((name, i) => update(name, stays(name, values[i]) ? values[i] : shown[name]));
}
