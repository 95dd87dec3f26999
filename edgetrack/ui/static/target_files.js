// A saved target's file name carries the target's name.

function formatFileName({ id, name }) {
  const escape = (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
  return `${name?.replace(/[%/\\:*?"<>|~()]|^\./g, escape) ?? `target-${id}`}.target`;
}

/** Null for an unnamed target. */
export function parseFileName(fileName) {
  const stem = fileName.replace(/( ?\(\d+\))?(\.target)?$/, ""); // browsers number duplicates
  const unescape = (_, code) => String.fromCharCode(parseInt(code, 16));
  return /^target-\d+$/.test(stem) ? null : stem.replace(/%([2-7][0-9A-F])/g, unescape);
}

export function downloadTarget(target, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: formatFileName(target) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
