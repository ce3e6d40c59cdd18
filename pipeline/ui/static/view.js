// What the visitor is looking at. The controls, the address bar and every tab share it.

const header = document.querySelector("header[data-defaults]");
export const defaults = JSON.parse(header.dataset.defaults); // kind.js keeps them those of the model on show
export const slider = JSON.parse(header.dataset.slider);

const events = new EventTarget();
export const announce = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));
export const listen = (name, listener) => events.addEventListener(name, (event) => listener(event.detail));

export const view = { ...defaults };
export const linked = new URLSearchParams(location.search);
if (linked.has("digits") && !linked.has("classes")) {
  linked.set("classes", linked.get("digits"));
  // Such a link means the digits, whichever model this app opens on.
  if (!linked.has("before") && !linked.has("after")) assign(JSON.parse(header.dataset.digitModels));
}
assign(Object.fromEntries(linked));

function assign(changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (Object.hasOwn(defaults, name)) view[name] = typeof defaults[name] === "number" ? Number(value) : value;
  }
  view.guidance = Math.min(slider.maximum, Math.max(slider.minimum, view.guidance || 0));
}

let addressTimer;
export function change(changes) {
  const old = JSON.stringify(view);
  assign(changes);
  if (JSON.stringify(view) === old) return;
  announce("view");
  clearTimeout(addressTimer); // browsers limit how often the address may change
  addressTimer = setTimeout(() => history.replaceState(null, "", withView(location.href)), 200);
}

// For other people, so without the rest of this address: a private Space puts its pass there.
export const link = (overrides) => withView(location.origin + location.pathname, overrides);

function withView(address, overrides = {}) {
  const url = new URL(address);
  url.searchParams.delete("digits");
  for (const [name, value] of Object.entries({ ...view, ...overrides })) {
    if (value === defaults[name]) url.searchParams.delete(name);
    else url.searchParams.set(name, value);
  }
  return url;
}

// The view's sampling settings, less the one that the slider scrubs through.
export function settings() {
  const { before, after, guidance, ...rest } = view;
  return rest;
}
