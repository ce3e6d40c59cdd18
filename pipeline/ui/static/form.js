// The fields of templates/fields.html. The server checks them, and what is wrong with one is shown at it.

import { report, reveal } from "./dom.js";
import { sentence } from "./server.js";

const TYPING_MS = 250;

export const valueOf = (input) => (input.type === "checkbox" ? input.checked : input.value);

export function setValue(form, name, value) {
  const input = form.elements[name];
  if (input?.type === "checkbox") input.checked = value;
  else if (input?.type === "radio") input.checked = input.value === value;
  else if (input && input.value !== String(value ?? "")) {
    input.value = value ?? "";
    if (input === document.activeElement) input.select?.(); // or what is typed next would be added to it
  }
}

export function mark(input, fault, message) {
  const text = message ? sentence(message) : "";
  const isNew = text && !fault.textContent;
  input.ariaInvalid = message ? "true" : null;
  if (fault.textContent !== text) fault.textContent = text;
  if (!isNew) return;
  fault.closest("details")?.setAttribute("open", "");
  reveal(fault);
}

// `problems` has a message for each field's name. One that has no field here goes to the form's own .problem.
export function showProblems(form, problems) {
  const rest = { ...problems };
  for (const field of form.querySelectorAll("[data-field]:has(.fault):not([hidden])")) {
    mark(field.querySelector("[name]"), field.querySelector(".fault"), rest[field.dataset.field]);
    delete rest[field.dataset.field];
  }
  const message = Object.values(rest).map(sentence).join(" ");
  report(form, message ? new Error(message) : null, "check");
}

export const firstProblem = (form) => form.querySelector(".fault:not(:empty), .problem[role=alert]:not(:empty)");

// Calls `edited` at each change, and `settled` when typing pauses. A tap or a choice settles at once.
export function onEdit(form, edited, settled) {
  let timer;
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", (event) => {
    if (!event.target.name) return;
    edited(event.target);
    clearTimeout(timer);
    timer = setTimeout(settled, event.inputType ? TYPING_MS : 0);
  });
}

// Wraps `check` so that a newer call ends an older one and answers for it, and a failure is shown in `form`.
export function latest(form, check) {
  let controller, newest;
  async function attempt(signal, given) {
    try {
      return await check(signal, ...given);
    } catch (error) {
      if (signal.aborted) return newest;
      report(form, error, "check");
    }
  }
  return (...given) => {
    controller?.abort();
    controller = new AbortController();
    return (newest = attempt(controller.signal, given));
  };
}
