// Requests one preview after another while the page is visible.

import { getElement, post } from "./api.js";
import { renderCards } from "./cards.js";
import { formatTitle, getActiveTarget, loadTargets, removeTargets, setTargets, undo } from "./targets.js";
import { getImageWidth, renderNotice, renderPreview } from "./viewport.js";
import { setZones } from "./zones.js";

const RETRY_MS = 500;
const SOURCE_STATES = {
  connecting: "Connecting to the camera",
  missing: "The camera is missing",
  busy: "The camera is in use",
  denied: "Access to the camera is denied",
  stalled: "The camera has stalled",
  failed: "The camera has failed",
  ended: "The video has ended",
};
const VIEW_DESCRIPTIONS = {
  fused: "all views combined",
  network: "the neural network's match",
  gradient: "edges and shape",
  colour: "colors",
  ferns: "brightness patterns",
};

const mapsInput = getElement("show-maps");
const viewInput = getElement("view");

function renderStatus(status) {
  const latency = status?.latency_ms;
  getElement("fps").textContent = status ? status.fps.toFixed(0) : "–";
  getElement("latency").textContent = status ? `${latency.toFixed(latency < 10 ? 1 : 0)} ms` : "–";
}

function renderLegend({ maps, views }) {
  getElement("legend").hidden = !mapsInput.checked;
  const known = [...viewInput.options].map(({ value }) => value);
  viewInput.append(...views.filter((view) => !known.includes(view)).map((view) => new Option(view)));
  const target = getActiveTarget();
  const basis = VIEW_DESCRIPTIONS[viewInput.value] ?? viewInput.value;
  getElement("map-description").textContent = maps.some((map) => map.target === target?.id)
    ? `Score for the center of ${formatTitle(target)} at each position, from ${basis}.`
    : "No map: the chosen target must be tracked, by a tracker with this view.";
}

function renderTargets(message, image) {
  setTargets(message);
  renderCards(message, image);
  getElement("remove-all").disabled = !message.targets.length;
}

async function render(preview) {
  const { message, status } = preview;
  const hasEnded = message.source === "ended";
  const image = preview.image && Object.assign(new Image(), { src: preview.image });
  await image?.decode();
  renderTargets(hasEnded ? { ...message, targets: [] } : message, image);
  if (image) {
    renderPreview({ ...preview, image });
    setZones(status, message.size);
  } else {
    const detail = hasEnded ? "The daemon has exited. Run it with --loop to repeat a video." : status.source_detail;
    renderNotice(SOURCE_STATES[message.source] ?? "Waiting for a frame", detail);
  }
  renderStatus(image && status);
  renderLegend(preview);
  getElement("camera").textContent = message.camera;
  getElement("load").disabled = hasEnded;
  document.title = `${message.camera} · edgetrack`;
}

function renderFailure(error) {
  if (error.status === 503) renderNotice("The daemon is not responding", `Still trying: ${error.message}`);
  else if (error.status) renderNotice("No image", error.message);
  else renderNotice("edgetrack ui has stopped", "Start it again, and this page will reconnect.");
  renderStatus(null);
  renderTargets({ run: null, targets: [] });
  getElement("load").disabled = true;
}

getElement("remove-all").onclick = (event) => event.detail > 1 || removeTargets();
getElement("undo").onclick = (event) => {
  if (event.detail > 1) return;
  event.target.disabled = true;
  undo();
};
getElement("load").onclick = () => getElement("file").click();
getElement("file").onchange = async ({ target: input }) => {
  await loadTargets([...input.files]);
  input.value = "";
};

for (;;) {
  await new Promise(requestAnimationFrame); // never resolves in a hidden tab, so nothing is encoded
  try {
    const options = { width: getImageWidth(), map: mapsInput.checked ? viewInput.value : null };
    await render(await (await post("preview", options)).json());
  } catch (error) {
    if (!error.status) console.error(error);
    renderFailure(error);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
