// The daemon's zones, and a tool that adds and removes them.

import { getElement, post, reportErrors } from "./api.js";

const MIN_POINT_COUNT = 3;
const MAX_POINT_COUNT = 64;

const [svg, toggle, nameInput, output] = ["zones", "draw-zone", "zone-name", "zone-settings"].map(getElement);
let points = [];
let zones = {};
let addedNames = []; // the other zones are in the daemon's settings file
let size = [1, 1];
let renderedKey = "";

export const isDrawingZone = () => toggle.checked;
export const hasZones = () => Object.keys(zones).length > 0;

export function setZones(status, nextSize) {
  [zones, addedNames, size] = [status.zones, status.added_zones, nextSize];
  getElement("zones-unsaved").hidden = status.saves_zones;
  const key = JSON.stringify([zones, addedNames, size]);
  if (key !== renderedKey) render();
  renderedKey = key;
}

export function addZonePoint(position) {
  const point = position.map(Math.round);
  if (points.length < MAX_POINT_COUNT && String(point) !== String(points.at(-1))) points.push(point);
  render();
}

function createShape(tag, attributes) {
  const element = document.createElementNS(svg.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function createLabel(name, polygon) {
  const label = Object.assign(document.createElement("span"), { textContent: name });
  const center = [0, 1].map((i) => polygon.reduce((sum, point) => sum + point[i], 0) / polygon.length / size[i]);
  Object.assign(label.style, { left: `${100 * center[0]}%`, top: `${100 * center[1]}%` });
  return label;
}

function createRow(name) {
  const row = document.createElement("div");
  const button = Object.assign(document.createElement("button"), { textContent: "Remove", ariaLabel: `Remove zone ${name}` });
  button.onclick = (event) => event.detail > 1 || removeZone(name);
  row.append(Object.assign(document.createElement("span"), { textContent: name }), button);
  return row;
}

function getDefaultName() {
  for (let number = 1; ; number++) if (!Object.hasOwn(zones, `zone ${number}`)) return `zone ${number}`;
}

const getDraftName = () => nameInput.value.trim() || getDefaultName();

function setDraft(name, polygon) {
  [nameInput.value, points] = [name, [...polygon]];
  render();
}

/** The zone becomes the draft, so that adding it again undoes the removal. */
function removeZone(name) {
  const polygon = zones[name];
  return reportErrors("remove the zone", async () => {
    await post("zone", { name });
    setDraft(name, polygon);
  });
}

function formatSettings() {
  const entries = new Map(addedNames.map((name) => [name, zones[name]]));
  if (points.length >= MIN_POINT_COUNT) entries.set(getDraftName(), points);
  // A JSON string is a valid TOML key. TOML allows only one [zones] header.
  const lines = [...entries].map(([name, polygon]) => `${JSON.stringify(name)} = ${JSON.stringify(polygon).replaceAll(",", ", ")}\n`);
  const needsHeader = lines.length && Object.keys(zones).length === addedNames.length;
  return (needsHeader ? "[zones]\n" : "") + lines.join("");
}

function render() {
  svg.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  svg.replaceChildren(
    ...Object.values(zones).map((polygon) => createShape("polygon", { class: "zone", points: polygon.join(" ") })),
    createShape("polygon", { class: "new-zone", points: points.join(" ") }),
    ...points.map(([cx, cy]) => createShape("circle", { cx, cy, r: size[0] / 160 })),
  );
  getElement("zone-labels").replaceChildren(...Object.entries(zones).map((entry) => createLabel(...entry)));
  getElement("zone-editor").hidden = !toggle.checked;
  getElement("added-zones").replaceChildren(...addedNames.map(createRow));
  nameInput.placeholder = getDefaultName();
  getElement("add-zone").textContent = addedNames.includes(getDraftName()) ? "Replace zone" : "Add zone";
  getElement("add-zone").disabled = points.length < MIN_POINT_COUNT;
  getElement("remove-point").disabled = !points.length;
  output.value = formatSettings();
  getElement("copy-zone").disabled = !output.value;
}

toggle.addEventListener("change", () => setDraft("", []));
nameInput.addEventListener("input", render);
getElement("add-zone").onclick = () =>
  reportErrors("add the zone", async () => {
    await post("zone", { name: getDraftName() }, JSON.stringify(points));
    setDraft("", []);
  });
getElement("remove-point").onclick = () => {
  points.pop();
  render();
};
getElement("copy-zone").onclick = () => navigator.clipboard.writeText(output.value);
