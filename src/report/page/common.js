"use strict";

const byId = id => document.getElementById(id);
const grouped = new Intl.NumberFormat("en").format;
const signed = bytes => (bytes > 0 ? "+" : "") + grouped(bytes);
const percent = (part, whole) => (whole ? 100 * part / whole : 0).toFixed(1) + "%";
const baseName = path => path.slice(path.lastIndexOf("/") + 1);
const totalBytes = items => items.reduce((sum, item) => sum + item.bytes, 0);

// Strings among the children become text, never markup. Names reach the page in no other way.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
