// Takes from the address what is valid, and explains the rest. No panel comes to life before this is done.

import { alike, known, LIST_MS, liveRuns, pairWith, refreshList, show, SLOTS, slotsOf } from "./checkpoints.js";
import { kind } from "./kind.js";
import { notify } from "./notices.js";
import { get, sentence } from "./server.js";
import { storageDenied } from "./storage.js";
import { change, defaults, linked, settings, shownModel, view } from "./view.js";

const opensWith = { ...defaults };

function linkedModels(ignored) {
  const valid = {};
  for (const slot of SLOTS.filter((slot) => linked[slot])) {
    const entry = Object.hasOwn(known.entries, linked[slot]) && known.entries[linked[slot]];
    if (entry && (slot !== "run" || entry.run)) valid[slot] = linked[slot];
    else if (/^(start:)?\d{8}-/.test(linked[slot])) {
      ignored.add("Its run has been deleted, or is someone else’s. To share a run, its owner uses Link and code.");
    } else ignored.add(`This app has no model called “${linked[slot].slice(0, 60)}”.`);
  }
  const { before = defaults.before, after = defaults.after } = valid;
  if (valid.before && valid.after && alike(before, after)) return valid;
  if (valid.after && !valid.before) return { ...valid, ...pairWith("after", after, before) };
  return { ...valid, ...pairWith("before", before, after) };
}

async function linkedSettings(ignored) {
  const { guidance } = linked;
  const asked = { ...settings(linked), ...(guidance !== undefined && { guidance }) };
  if (!Object.keys(asked).length) return {};
  const { problems } = await get("check_view", {
    classes: kind.view.classes,
    ...asked,
    checkpoint: shownModel(),
    drawn: true,
  });
  for (const [name, problem] of Object.entries(problems)) {
    ignored.add(sentence(problem));
    delete asked[name];
  }
  return asked;
}

// The slider and the tabs are Gradio's, and work before these scripts have loaded.
function touchedEarly() {
  const guidance = Number(document.querySelector("#guidance input[type=range]")?.value ?? opensWith.guidance);
  const tab = document.querySelector("#tabs [role=tab][aria-selected=true]")?.dataset.tabId ?? opensWith.tab;
  return Object.fromEntries(Object.entries({ guidance, tab }).filter(([name, value]) => value !== opensWith[name]));
}

async function open() {
  const ignored = new Set();
  Object.assign(known, await get("checkpoints", slotsOf(linked)));
  const slots = linkedModels(ignored);
  const [going] = Object.keys(linked).length ? [] : liveRuns();
  const isTab = [...document.querySelectorAll("#tabs [role=tab]")].some(({ dataset }) => dataset.tabId === linked.tab);
  const { guidance, tab = isTab ? linked.tab : view.tab } = touchedEarly();
  if (going) show({ ...pairWith("after", going), tab }, { classes: known.entries[going].classes });
  else show({ ...slots, tab });
  // The address holds all that differs from the defaults, so nothing is left over from an earlier visit.
  if (!going) change({ ...kind.view, ...(await linkedSettings(ignored)) });
  if (guidance !== undefined && kind.methods.length) change({ guidance });
  if (ignored.size) notify("link", `Part of this link was left out. ${[...ignored].join(" ")}`);
  if (storageDenied) notify("storage", "This browser lets the page store nothing, so a reload loses your runs.");
  setTimeout(refreshList, LIST_MS);
}

export const opened = open().catch((error) => {
  notify("opening", `The page could not open. ${error.message} Reload it to try again.`, { dismissible: false });
  return new Promise(() => {});
});
