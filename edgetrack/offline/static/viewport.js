// The frame with its boxes, selection by dragging or clicking, and adjustment by handles.

const MAX_CLICK_DISTANCE = 8; // CSS pixels
const MAX_HANDLE_CLICK_DISTANCE = 2;
const DOUBLE_CLICK_MS = 500;
const CORNERS = ["00", "10", "01", "11"]; // x and y: 0 is the left or top edge
const viewport = document.getElementById("viewport");
const draft = document.getElementById("draft");
let frameSize = [1, 1];

export const getTargetColor = (id) => `hsl(${(60 + id * 137.5) % 360} 90% 68%)`;

function positionElement(element, [x, y, w, h]) {
  const [width, height] = frameSize.map((length) => length / 100);
  Object.assign(element.style, {
    left: `${x / width}%`, top: `${y / height}%`, width: `${w / width}%`, height: `${h / height}%`,
  });
}

export async function renderFrame(view) {
  const image = document.getElementById("image");
  image.src = `data:image/jpeg;base64,${view.jpeg}`;
  await image.decode();
  frameSize = view.size;
  viewport.style.setProperty("--aspect", view.size[0] / view.size[1]);
  const boxes = view.targets.filter((target) => target.state?.box).map(({ id, name, state }) => {
    const element = Object.assign(document.createElement("div"), { className: "box" });
    element.classList.toggle("at-top", state.box[1] < 0.06 * view.size[1]);
    element.dataset.state = state.state;
    element.style.setProperty("--color", getTargetColor(id));
    element.appendChild(document.createElement("span")).textContent = name ?? `#${id}`;
    for (const corner of CORNERS) element.appendChild(document.createElement("i")).dataset.corner = corner;
    element.trackedTarget = { id, box: state.box };
    positionElement(element, state.box);
    return element;
  });
  document.getElementById("boxes").replaceChildren(...boxes);
}

function getPointerPosition(event) {
  const { left, top, width, height } = viewport.getBoundingClientRect();
  const fractions = [(event.clientX - left) / width, (event.clientY - top) / height];
  return fractions.map((value, axis) => Math.min(Math.max(value, 0), 1) * frameSize[axis]);
}

// A drag from a corner handle resizes that target's box, and one from its label moves it.
function getDraggedBox({ startEvent, target, corner }, event) {
  const [start, end] = [startEvent, event].map(getPointerPosition);
  const edges = [0, 1].map((axis) => {
    if (!target) return [start[axis], end[axis]];
    const isMoved = (side) => !corner || Number(corner[axis]) === side;
    return [0, 1].map((side) => target.box[axis] + side * target.box[axis + 2] + isMoved(side) * (end[axis] - start[axis]));
  });
  return [...edges.map((pair) => Math.min(...pair)), ...edges.map(([a, b]) => Math.abs(b - a))];
}

const getDistance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);

// `onSelect` receives { box } or { point }, in the frame's pixels, and the id of an adjusted target.
export function listenForSelections(onStart, onSelect) {
  let drag = null;
  let lastClick = null;
  const endDrag = () => { drag = null; draft.hidden = true; };
  viewport.onpointerdown = (event) => {
    if (event.button || !event.isPrimary) return;
    viewport.setPointerCapture(event.pointerId);
    drag = { startEvent: event, target: event.target.closest(".box")?.trackedTarget, corner: event.target.dataset.corner };
    onStart();
  };
  viewport.onpointermove = (event) => {
    if (!drag || !event.isPrimary) return;
    draft.hidden = false;
    positionElement(draft, getDraggedBox(drag, event));
  };
  viewport.onpointercancel = endDrag;
  addEventListener("keydown", (event) => event.key === "Escape" && endDrag());
  viewport.onpointerup = (event) => {
    if (!drag || !event.isPrimary) return;
    const { startEvent, target } = drag;
    const isRepeated = event.timeStamp - lastClick?.timeStamp < DOUBLE_CLICK_MS && getDistance(lastClick, event) <= MAX_CLICK_DISTANCE;
    if (getDistance(startEvent, event) > (target ? MAX_HANDLE_CLICK_DISTANCE : MAX_CLICK_DISTANCE)) {
      onSelect({ box: getDraggedBox(drag, event).map((value) => value.toFixed(1)) }, target?.id);
    } else if (!target && !isRepeated) {
      lastClick = event;
      onSelect({ point: getPointerPosition(startEvent) });
    }
    endDrag();
  };
}
