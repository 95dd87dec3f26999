// Commands on targets, and their undo stack.

import { getElement, post, reportErrors } from "./api.js";
import { downloadTarget, parseFileName } from "./target_files.js";

const COLORS = ["#3cdc82", "#4db8ff", "#ff9f43", "#e58cff", "#ffe14d", "#ff7096", "#5ff0e6", "#b8c0ff"];
const MAX_UNDO_COUNT = 20;
const MAX_TARGET_COUNT = 16;

const undoStack = []; // of {description, run, saved: [{id, name, blob}]}
const colors = new Map(); // by id
let run = null;
let targets = [];
let activeId = null;

export const getActiveTarget = () => targets.find(({ id }) => id === activeId) ?? targets.at(-1);
export const setActiveId = (id) => (activeId = id);
export const getColor = ({ id }) => colors.get(id);
export const formatTitle = ({ id, name }) => `#${id} ${name ?? ""}`.trim();

export function setTargets(message) {
  if (message.run !== run) colors.clear();
  ({ run, targets } = message);
  for (const id of colors.keys()) if (!targets.some((target) => target.id === id)) colors.delete(id);
  for (const { id } of targets.filter(({ id }) => !colors.has(id))) {
    const unused = COLORS.find((color) => ![...colors.values()].includes(color));
    colors.set(id, unused ?? `hsl(${(id * 137.5) % 360} 65% 70%)`);
  }
}

/** Adds a target at the `box` or `point` of a preview, or replaces the one with `id`. */
export function selectTarget({ message, image }, options) {
  const select = async () => {
    const response = await post("select", { ...options, frame: message.frame }).catch(async (error) => {
      if (error.status !== 400) throw error;
      // The daemon retains only 3 s of frames, so send the image itself.
      const jpeg = Uint8Array.from(atob(image.src.split(",")[1]), (byte) => byte.charCodeAt(0));
      return post("select", options, jpeg);
    });
    activeId = (await response.json()).id;
  };
  const replaced = targets.filter(({ id }) => id === options.id);
  return reportErrors("select", () => (replaced.length ? runUndoable("adjusting", replaced, select) : select()));
}

export function removeTargets(removed = targets) {
  const remove = async () => {
    for (const { id } of removed) await post("clear", { id });
  };
  return reportErrors("remove", () => runUndoable("removing", removed, remove));
}

export const renameTarget = ({ id }, name) => reportErrors("rename", () => post("rename", { id, name }));

export function saveTarget(target) {
  return reportErrors("save", async () => downloadTarget(target, await (await post("save", { id: target.id })).blob()));
}

export function loadTargets(files) {
  return reportErrors("load", async () => {
    for (const file of files) await restoreTarget({ name: parseFileName(file.name), blob: file });
  });
}

export function undo() {
  return reportErrors("undo", async () => {
    const entry = undoStack.at(-1);
    while (entry.saved.length) {
      const { id, ...target } = entry.saved[0];
      // After a restart of the daemon, the id may belong to another target.
      await restoreTarget(entry.run === run ? { id, ...target } : target);
      entry.saved.shift();
    }
    undoStack.splice(undoStack.indexOf(entry), 1);
  }).finally(renderUndoButton);
}

/** A load by name would replace a target of that name, so the name is set afterwards. */
async function restoreTarget({ id, name, blob }) {
  activeId = id = (await (await post("load", { id }, blob)).json()).id;
  for (let number = 1; name; number++) {
    try {
      return await post("rename", { id, name: number > 1 ? `${name} ${number}` : name });
    } catch (error) {
      if (number === MAX_TARGET_COUNT) throw new Error(`it is unnamed, as ${error.message}`);
    }
  }
}

async function runUndoable(verb, affected, action) {
  const description = `${verb} ${affected.length > 1 ? `${affected.length} targets` : formatTitle(affected[0])}`;
  const saved = [];
  try {
    for (const { id, name } of affected) saved.push({ id, name, blob: await (await post("save", { id })).blob() });
  } catch (error) {
    if (error.status !== 400) throw error;
    if (confirm(`This cannot be undone: ${error.message}. Continue ${description}?`)) await action();
    return;
  }
  undoStack.push({ description, run, saved });
  if (undoStack.length > MAX_UNDO_COUNT) undoStack.shift();
  await action().finally(renderUndoButton);
}

function renderUndoButton() {
  getElement("undo").disabled = !undoStack.length;
  getElement("undo").textContent = `Undo ${undoStack.at(-1)?.description ?? ""}`.trim();
}
