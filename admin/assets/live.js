// Keeps a page up to date. It changes only what differs, and leaves forms and
// opened details alone, so scroll, focus, selection and typing survive.
"use strict";

const period = 2000;

function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (!isSelected(shown)) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.nodeName === "FORM") return;
  for (const name of shown.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  patchChildren(shown, fresh);
}

// patchChildren pairs each child with the next that has the same key, so that a
// row or a form stays put when others come and go.
function patchChildren(shown, fresh) {
  const unpaired = Map.groupBy(shown.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((node) => [unpaired.get(keyOf(node))?.shift(), node]);
  for (const node of [...unpaired.values()].flat()) node.remove();
  let next = shown.firstChild;
  for (const [match, node] of pairs) {
    if (match && (match === next || match.contains(document.activeElement) || isSelected(match))) next = match.nextSibling;
    else shown.insertBefore(match ?? node, next);
    if (match) patch(match, node);
  }
}

function isSelected(node) {
  return !getSelection().isCollapsed && getSelection().containsNode(node, true);
}

// keyOf names an element by its ID, a row by its heading, and all else by kind.
function keyOf(node) {
  return node.id || (node.nodeName === "TR" && node.querySelector("th[scope=row]")?.textContent) || node.nodeName;
}

async function refresh() {
  const stale = document.getElementById("stale");
  try {
    if (document.hidden) return;
    const response = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!response.ok) throw new Error(page.querySelector("main [role=alert]")?.textContent ?? response.statusText);
    patch(document.querySelector("main"), page.querySelector("main"));
    stale.hidden = true;
  } catch (error) {
    stale.textContent = `✕ This page is out of date: ${error.message}`;
    stale.hidden = false;
  } finally {
    setTimeout(refresh, period);
  }
}

if (document.querySelector("main[data-live]")) setTimeout(refresh, period);
