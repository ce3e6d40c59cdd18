// Small helpers for the tabs.

// Leaves a part alone unless it changed, so that focus and selection survive polling.
const shown = new WeakMap();
export function fill(root, parts) {
  for (const [name, html] of Object.entries(parts)) {
    const part = root.querySelector(`[data-part="${name}"]`);
    if (!part || shown.get(part) === html) continue;
    part.innerHTML = html;
    shown.set(part, html);
  }
}

export function report(root, error) {
  if (error?.name !== "AbortError") root.querySelector(".problem[role=alert]").textContent = error?.message ?? "";
}

export function onAction(root, actions) {
  root.addEventListener("click", async (event) => {
    const button = event.target.closest("[data-action]");
    if (!(button?.dataset.action in actions) || button.ariaBusy === "true") return;
    report(root, null);
    button.ariaBusy = "true";
    try {
      await actions[button.dataset.action](button);
    } catch (error) {
      report(root, error);
    }
    button.ariaBusy = "false";
  });
}

// Gradio hides a tab that is not chosen, and a hidden one should ask nothing of the server.
export const visible = (root) => !document.hidden && root.offsetParent !== null;

export function onVisibilityChange(root, listener) {
  new ResizeObserver(listener).observe(root);
  document.addEventListener("visibilitychange", listener);
}

export function openDialog(html) {
  const dialog = document.querySelector(".legible dialog");
  dialog.querySelector("[data-part=dialog]").innerHTML = html;
  if (!dialog.open) dialog.showModal();
  return dialog;
}
