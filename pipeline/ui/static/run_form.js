// A form that starts a run. It holds only what the user changed, and the server says what the rest will be.

import { fetchList, kindOf, known } from "./checkpoints.js";
import { bindChips } from "./chips.js";
import { onAction, report, reveal } from "./dom.js";
import { firstProblem, latest, onEdit, setValue, showProblems, valueOf } from "./form.js";
import { describe } from "./kind.js";
import { get, post } from "./server.js";
import { kept } from "./storage.js";
import { listen } from "./view.js";

const FOR_ANY_MODEL = ["recipe", "seconds", "name"]; // the others mean something else to another kind of model

let send = (query) => post("start", query);
export const startRun = (query) => send(query);
export const startThrough = (sender) => (send = sender);

// `origin()` is the model to train. `checked` is given each reply of checks.py, and `started` the new run's id.
export function bindRunForm(form, { origin, started, checked = () => {} }) {
  const stored = kept(form.id, { any: {} });
  const chips = bindChips(form);
  const editsOf = (name) => (FOR_ANY_MODEL.includes(name) ? stored.any : (stored[kindOf(origin()).id] ??= {}));
  const edits = () => ({ ...stored.any, ...editsOf("classes") });
  const query = () => ({ ...edits(), checkpoint: origin() });
  let refused = false; // while it is, the server is asked whether the cause is still there

  const check = latest(form, async (signal) => {
    const reply = await get("check_run", { ...query(), admit: refused }, signal);
    const values = { name: "", ...reply.values, ...edits() };
    for (const name of reply.unused) values[name] = reply.values[name];
    for (const [name, value] of Object.entries(values)) {
      if (form.elements[name] !== document.activeElement || !(name in edits())) setValue(form, name, value);
    }
    chips.choose("classes" in reply.problems ? null : reply.classes);
    const recipe = form.querySelector("[data-field=recipe]");
    recipe.querySelector(".note").textContent = recipe.querySelector(":checked")?.dataset.summary ?? "";
    form.querySelector("[data-field=seconds] .note").textContent = known.you.longest;
    checked(reply);
    showProblems(form, reply.problems);
    refused &&= Object.keys(reply.problems).length > 0;
    return reply;
  });

  let shown;
  function update() {
    if (shown === (shown = origin())) return;
    describe(form, kindOf(origin()));
    chips.offer(kindOf(origin()));
    setValue(form, "classes", edits().classes);
    check();
  }

  async function start() {
    let id;
    try {
      id = await send(query());
    } catch (error) {
      refused = true;
      const reply = error.name === "Unreachable" ? null : await check();
      if (!Object.keys(reply?.problems ?? {}).length) throw error; // one that no check foresees, such as a full disk
      return reveal(firstProblem(form));
    }
    delete stored.any.name;
    await fetchList();
    started(id);
    check();
  }

  const edit = (name, value) => (editsOf(name)[name] = value);
  function edited(input) {
    edit(input.name, valueOf(input));
    report(form, null, "start");
  }
  onEdit(form, edited, check);
  onAction(form, {
    start,
    reset() {
      [stored.any, stored[kindOf(origin()).id]] = [{}, {}];
      return check();
    },
  });
  listen("checkpoints", () => {
    update();
    if (refused) check();
  });
  listen("controls", update);
  update();
  return { check, edit, edits, update };
}
