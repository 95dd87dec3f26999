// A card for each target: its name, state, timeline and keyframes.

import { getTargetColor } from "./viewport.js";

const STATE_NAMES = ["untracked", "lost", "uncertain", "tracking"]; // by code
const container = document.getElementById("targets");

function createCard(id, actions) {
  const card = document.getElementById("card").content.firstElementChild.cloneNode(true);
  card.dataset.id = id;
  card.style.setProperty("--color", getTargetColor(id));
  card.querySelector(".id").textContent = `#${id}`;
  card.querySelector(".name").onchange = (event) => actions.renameTarget(id, event.target.value);
  card.querySelector(".correct").onclick = () => actions.toggleCorrection(id);
  card.querySelector(".save").onclick = (event) => event.detail < 2 && actions.saveTarget(id);
  // After a removal, the second click of a double click would land on the next card.
  card.querySelector(".remove").onclick = (event) => event.detail < 2 && actions.removeTarget(id);
  card.querySelector(".timeline").onclick = (event) => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    actions.seekFraction((event.clientX - left) / width);
  };
  return card;
}

function createButton(textContent, onclick) {
  return Object.assign(document.createElement("button"), { textContent, onclick });
}

function renderTimeline(canvas, codes) {
  const style = getComputedStyle(document.documentElement);
  const colors = STATE_NAMES.map((name) => style.getPropertyValue(`--${name}`));
  canvas.width = codes.length;
  const context = canvas.getContext("2d");
  codes.forEach((code, index) => {
    context.fillStyle = colors[code];
    context.fillRect(index, 0, 1, 1);
  });
}

function renderKeyframes(element, { id, keyframes }, frame, actions) {
  const isRemovable = keyframes.length > 1 && keyframes.includes(frame);
  const key = `${keyframes} ${isRemovable}`;
  if (element.dataset.key === key) return; // replacing the buttons would drop a click in progress
  element.dataset.key = key;
  element.replaceChildren(
    "Selected at",
    ...keyframes.map((index) => createButton(index, () => actions.seekFrame(index))),
    ...(isRemovable ? [createButton("Delete this one", () => actions.removeKeyframe(id))] : []),
  );
}

export function renderCards(view, correctedId, actions) {
  const cards = view.targets.map((target) => {
    const { id, name, state } = target;
    const card = container.querySelector(`[data-id="${id}"]`) ?? createCard(id, actions);
    const nameInput = card.querySelector(".name");
    if (nameInput !== document.activeElement) nameInput.value = name ?? "";
    card.querySelector(".correct").setAttribute("aria-pressed", id === correctedId);
    card.querySelector(".state").textContent = state
      ? `${state.state}, confidence ${state.confidence.toFixed(2)} of 1`
      : "not tracked in this frame yet";
    card.querySelector("i").style.left = `${(100 * (view.frame + 0.5)) / view.frame_count}%`;
    renderTimeline(card.querySelector("canvas"), target.timeline);
    renderKeyframes(card.querySelector(".keyframes"), target, view.frame, actions);
    return card;
  });
  if (cards.length !== container.children.length) container.replaceChildren(...cards);
}
