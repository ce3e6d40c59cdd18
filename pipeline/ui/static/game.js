// The tab on which a person is the reward. The server keeps the rounds played, and this browser the one in hand.

import { fetchList, kindOf, known, show, showRun } from "./checkpoints.js";
import { element, fill, onAction, onVisibilityChange, report, visible } from "./dom.js";
import { bindDozen } from "./dozen.js";
import { latest } from "./form.js";
import { unpack } from "./gallery.js";
import { bindPicker } from "./pickers.js";
import { download, get, post } from "./server.js";
import { lasting } from "./storage.js";
import { defaults, listen } from "./view.js";

// Each question takes a core from the training, so they come often only near its end.
const [WAIT_MS, EAGER_MS, NEAR_END] = [500, 100, 0.8];
const KEY = "legible-game";
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function mount(root) {
  const [board, mind, chips] = [".board", ".mind", "[data-labels]"].map((part) => root.querySelector(part));
  const button = (action) => root.querySelector(`[data-action=${action}]`);
  // `checkpoint` is the game's run once it has one. `picked` belongs to the dozen of this `version` of it.
  let hand = JSON.parse(lasting[KEY] ?? "{}");
  let rounds = 0;
  const entry = () => known.entries[hand.checkpoint];
  const keep = (changes) => (lasting[KEY] = JSON.stringify((hand = { ...hand, ...changes })));
  const query = () => ({ checkpoint: hand.checkpoint, label: hand.label, round: hand.round });

  const dozen = bindDozen(board.querySelector(".dozen"), (picked) => {
    keep({ picked });
    describeHand();
  });

  function describeHand() {
    const count = dozen.picked().filter(Boolean).length;
    const teaches = count > 0 && count < dozen.picked().length;
    fill(board, { round: `Round ${rounds + 1}`, count: `${count} picked` });
    button("next").textContent = teaches ? "Next" : "Show me others";
    return teaches;
  }

  function describeGame() {
    const [going, { classes }] = [Boolean(entry().game), kindOf(hand.checkpoint)];
    const chip = (name, value) =>
      element("label", { dir: "auto" }, element("input", { type: "radio", name: "game", value }), name);
    if (chips.dataset.kind !== entry().kind) chips.replaceChildren(...classes.map(chip));
    chips.dataset.kind = entry().kind;
    chips.querySelectorAll("input").forEach((input, label) => (input.checked = label === hand.label));
    chips.hidden = going || !classes.length;
    for (const part of [button("new"), button("undo"), mind.querySelector("[data-played]")]) part.hidden = !going;
    mind.querySelector("[data-unplayed]").hidden = going;
    updatePicker();
  }

  function showProgress(state) {
    const line = board.querySelector(".progress");
    const isCut = Boolean(state) && !state.training && state.status !== "finished";
    [line.hidden, button("resume").hidden] = [!state?.training && !isCut, !isCut];
    if (line.hidden) return;
    const waiting = `Your picks are saved. Number ${state.place} in the queue, about ${Math.round(state.wait)} s to wait.`;
    const words = state.place ? waiting : "Learning your taste…";
    line.firstChild.value = state.progress;
    const text = isCut ? `Training ended early. ${state.message}` : words;
    if (line.lastChild.textContent !== text) line.lastChild.textContent = text;
  }

  async function waitWhile(condition, signal) {
    for (;;) {
      const state = await get("game_status", query(), signal);
      showProgress(state);
      if (!state[condition]) return state;
      await pause(state.progress < NEAR_END ? WAIT_MS : EAGER_MS);
    }
  }

  const showTaste = latest(mind.querySelector("[data-played]"), async (signal) => {
    fill(mind, { taste: await get("game_taste", query(), signal) });
    report(mind, null, "check");
  });

  const deal = latest(board, async (signal) => {
    if (!visible(root)) return;
    dozen.wait();
    describeGame();
    showProgress(null);
    const state = entry().game && (await waitWhile("training", signal));
    if (state) keep({ label: state.label, round: Math.max(hand.round, state.next) });
    const frame = await get("game_dozen", query(), signal);
    const isSame = [undefined, frame.version].includes(hand.version);
    keep({ version: frame.version, picked: isSame ? hand.picked : [] });
    rounds = state ? state.rounds : 0;
    dozen.show(unpack(frame), hand.round, hand.picked);
    report(board, null, "check");
    describeHand();
    if (state) await Promise.all([showTaste(), fetchList()]);
  });

  function turnTo(changes) {
    keep({ picked: [], version: undefined, ...changes });
    deal();
  }

  function begin(checkpoint) {
    fill(mind, { taste: "" });
    turnTo({ checkpoint, label: kindOf(checkpoint).lesson, round: 0 });
  }

  // The last round's verdict may still be in the making.
  const whenFree = () => entry().game && waitWhile("busy");
  const isDealt = () => "round" in board.querySelector(".dozen").dataset;

  // A failure deals the same hand again, with its picks.
  async function play(move) {
    if (!isDealt()) return;
    dozen.wait();
    try {
      await whenFree();
      turnTo(await move());
    } catch (error) {
      deal();
      throw error;
    }
  }

  async function next() {
    const picked = dozen.picked().map(Number).join("");
    const asked = { ...query(), picked, version: hand.version, going: Boolean(entry().game) };
    const checkpoint = await post("game_next", asked);
    await fetchList();
    return { checkpoint, round: hand.round + 1 };
  }

  async function undo() {
    const [run, { start }] = [hand.checkpoint, entry()];
    const { round, picked, goes_on } = await post("game_undo", query());
    known.entries[run].deletedHere = !goes_on;
    if (goes_on) return { round, picked };
    return start.includes(run) ? { checkpoint: defaults.before, label: 0, round } : { checkpoint: start, round, picked };
  }

  onAction(root, {
    next: () => (describeHand() ? play(next) : isDealt() && turnTo({ round: hand.round + 1 })),
    undo: () => play(undo),
    resume: () => play(() => post("resume", { run: hand.checkpoint }).then(() => ({}))),
    new: () => begin(entry().start),
    show: () => showRun(hand.checkpoint),
    studio: () => show({ tab: "studio", run: hand.checkpoint }),
    picks: () => download("game_picks", query(), `${entry().label}, picks.npz`),
  });
  board.querySelector(".dozen").addEventListener("keydown", (event) => {
    const action = { Enter: "next", u: "undo", U: "undo" }[event.key];
    if (!action || event.repeat || event.ctrlKey || event.metaKey || button(action).hidden) return;
    event.preventDefault();
    button(action).click();
  });
  chips.addEventListener("change", ({ target }) => turnTo({ label: Number(target.value), round: 0 }));

  const updatePicker = bindPicker(root.querySelector("[data-picks]"), {
    current: () => hand.checkpoint,
    choose: begin,
    offers: (reference, entry) => !entry.start_of && entry.own !== false,
  });

  let wasVisible = false;
  function update() {
    const hasAppeared = !wasVisible && visible(root);
    wasVisible = visible(root);
    if (!entry()) begin(defaults.before);
    else if (hasAppeared) deal();
  }
  for (const name of ["checkpoints", "controls"]) listen(name, update);
  onVisibilityChange(root, update);
  update();
}
