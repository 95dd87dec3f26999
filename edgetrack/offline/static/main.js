// Requests and controls. Requests are sent one at a time, and each reply is a whole view.

import { downloadTarget, parseFileName } from "../shared/target_files.js";
import { renderCards } from "./cards.js";
import { listenForSelections, renderFrame } from "./viewport.js";

const getElement = (id) => document.getElementById(id);
let view = { frame: 0, frame_count: 1, targets: [] };
let requestedFrame = 0; // ahead of view.frame while a seek is pending
let activeLoop = null; // { action } while playing or tracking
let correctedId = null; // the target that the next selection corrects
let queue = Promise.resolve();

async function post(action, { body, ...fields }) {
  const query = new URLSearchParams({ frame: view.frame, ...fields });
  const response = await fetch(`/${action}?${query}`, { method: "POST", body }).catch(() => {
    throw new Error("`edgetrack track` has exited.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function showError(error) {
  activeLoop = null;
  getElement("error").textContent = error.message;
}

// A reply is discarded if `isObsolete()`, so that the frame under a drag never changes.
function sendRequest(action, fields = {}, isObsolete = () => false) {
  queue = queue.then(async () => {
    if (isObsolete()) return;
    const reply = await (await post(action, fields)).json();
    if (isObsolete()) {
      view = { ...view, untracked_count: reply.untracked_count };
    } else {
      await renderFrame((view = reply));
      if (action === "track") requestedFrame = view.frame;
    }
    getElement("error").textContent = "";
  }).catch(showError).then(renderControls);
  return queue;
}

function getHint() {
  if (correctedId) return `Drag the right box for #${correctedId}. It is tracked again from this frame on.`;
  if (!view.targets.length) return "Drag a box around a target, or click it, on any frame.";
  if (!view.untracked_count) return "Every frame is tracked. To fix a box, seek to where it goes wrong, and drag its corners or its label, or press Correct.";
  const percent = Math.floor(100 - (100 * view.untracked_count) / view.targets.length / view.frame_count);
  return `${percent}% is tracked, and the CSV holds only that. ${activeLoop ? "" : "Add more targets, or press Track."}`;
}

function renderControls() {
  if (!view.file) return;
  if (!view.targets.some(({ id }) => id === correctedId)) correctedId = null;
  getElement("file").textContent = view.file;
  getElement("download").download = `${view.file.replace(/\.[^.]*$/, "")}-trajectory.csv`;
  for (const input of [getElement("seek"), getElement("frame")]) {
    input.max = view.frame_count - 1;
    if (input.type === "range" || input !== document.activeElement) input.value = requestedFrame;
  }
  getElement("position").textContent = `${view.frame} of ${view.frame_count - 1}, ${view.time.toFixed(3)} s`;
  getElement("play").textContent = activeLoop?.action === "play" ? "Pause" : "Play";
  getElement("track").textContent = activeLoop?.action === "track" ? "Pause" : "Track";
  getElement("track").disabled = !view.untracked_count;
  getElement("undo").disabled = !view.can_undo;
  getElement("hint").textContent = getHint();
  renderCards(view, correctedId, cardActions);
}

function requestFrame(index, isObsolete = () => false) {
  const frame = (requestedFrame = Math.min(Math.max(Math.floor(index) || 0, 0), view.frame_count - 1));
  // While scrubbing, only the newest of the queued seeks is sent.
  let isSent = false;
  return sendRequest("view", { frame }, () => {
    isSent ||= frame === requestedFrame;
    return !isSent || isObsolete();
  });
}

function stopLoop() {
  if (activeLoop) requestedFrame = view.frame;
  activeLoop = null;
  renderControls();
}

function seekFrame(index) {
  stopLoop();
  requestFrame(index);
}

async function toggleLoop(action) {
  const wasActive = activeLoop?.action === action;
  stopLoop();
  if (wasActive) return sendRequest("view");
  const loop = (activeLoop = { action });
  const isStopped = () => activeLoop !== loop;
  const startFrame = requestedFrame === view.frame_count - 1 ? 0 : requestedFrame;
  const startTime = performance.now();
  renderControls();
  do {
    if (action === "track") {
      await sendRequest("track", {}, isStopped);
    } else {
      await requestFrame(startFrame + ((performance.now() - startTime) / 1000) * view.fps, isStopped);
      await new Promise(requestAnimationFrame);
    }
  } while (!isStopped() && (action === "track" ? view.untracked_count : view.frame < view.frame_count - 1));
  if (!isStopped()) stopLoop();
}

function selectTarget(fields, id = correctedId) {
  stopLoop();
  correctedId = null;
  requestedFrame = view.frame;
  sendRequest("select", { ...fields, frame: view.frame, ...(id && { id }) });
}

function saveTarget(id) {
  // It is queued, so that the file has the name that was just typed.
  queue = queue.then(async () => {
    const blob = await (await post("save", { id })).blob();
    downloadTarget(view.targets.find((target) => target.id === id), blob);
  }).catch(showError).then(renderControls);
}

async function loadTargets({ target: input }) {
  stopLoop();
  const errors = [];
  for (const file of input.files) {
    await sendRequest("load", { name: parseFileName(file.name) ?? "", body: file });
    if (getElement("error").textContent) errors.push(`${file.name}: ${getElement("error").textContent}`);
  }
  getElement("error").textContent = errors.join("; ");
  input.value = "";
}

const cardActions = {
  saveTarget,
  seekFrame,
  seekFraction: (fraction) => seekFrame(fraction * view.frame_count),
  renameTarget: (id, name) => sendRequest("rename", { id, name }),
  removeTarget: (id) => sendRequest("remove", { id }),
  removeKeyframe: (id) => sendRequest("remove", { id, keyframe: true }),
  toggleCorrection(id) {
    correctedId = correctedId === id ? null : id;
    stopLoop();
  },
};

listenForSelections(stopLoop, selectTarget);
getElement("seek").oninput = getElement("frame").onchange = (event) => seekFrame(event.target.valueAsNumber);
getElement("previous").onclick = () => seekFrame(requestedFrame - 1);
getElement("next").onclick = () => seekFrame(requestedFrame + 1);
getElement("play").onclick = () => toggleLoop("play");
getElement("track").onclick = () => toggleLoop("track");
getElement("undo").onclick = (event) => event.detail < 2 && sendRequest("undo");
getElement("load").onclick = () => getElement("target-files").click();
getElement("target-files").onchange = loadTargets;
getElement("typed").onsubmit = (event) => {
  event.preventDefault();
  const text = event.target.elements.value.value;
  selectTarget(text.trim().split(/[\s,;]+/).length === 2 ? { point: text } : { box: text });
};
document.onkeydown = (event) => {
  if (event.target.matches("input") || event.altKey || event.ctrlKey || event.metaKey) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step) seekFrame(requestedFrame + step * (event.shiftKey ? 10 : 1));
  else if (event.key === " " && !event.target.matches("button, a")) toggleLoop("play");
  else return;
  event.preventDefault();
};
sendRequest("view");
