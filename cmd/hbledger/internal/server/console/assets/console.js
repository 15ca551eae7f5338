// @ts-check
// Live updates, keys, and the way from a plain address to the session's. Every page works without this script.

const POLL_MS = 1500;
/** How long a form ignores a press after it has moved under the pointer. */
const SETTLE_MS = 800;

/** @type {WeakMap<HTMLFormElement, number>} */
const movedAt = new WeakMap();

/**
 * Makes a node like another, and keeps what the person has typed, opened or focused in it.
 * @param {Node} node
 * @param {Node} wanted
 * @returns {void}
 */
function morph(node, wanted) {
  if (!(node instanceof Element && wanted instanceof Element)) {
    if (node.nodeValue !== wanted.nodeValue) node.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const wantedKeys = new Set([...wanted.childNodes].map(keyOf));
  for (const child of [...node.childNodes]) {
    if (!wantedKeys.has(keyOf(child))) child.remove();
  }
  let next = node.firstChild;
  for (const child of [...wanted.childNodes]) {
    let match = next;
    // Only what has an id is worth looking ahead for: moving a node takes its focus away.
    while (match && child instanceof Element && child.id && keyOf(match) !== keyOf(child)) match = match.nextSibling;
    if (!match || keyOf(match) !== keyOf(child)) {
      node.insertBefore(child, next);
      continue;
    }
    while (next && next !== match && !(next instanceof Element && next.id)) {
      const skipped = next;
      next = next.nextSibling;
      skipped.remove();
    }
    if (match === next) next = match.nextSibling;
    else node.insertBefore(match, next);
    morph(match, child);
  }
  while (next) {
    const extra = next;
    next = next.nextSibling;
    extra.remove();
  }
}

/**
 * @param {Node} node
 * @returns {string}
 */
function keyOf(node) {
  return node instanceof Element ? `${node.nodeName}#${node.id}` : node.nodeName;
}

/**
 * @param {Document} page
 * @returns {void}
 */
function show(page) {
  const tops = new Map([...document.forms].map((form) => [form, form.getBoundingClientRect().top]));
  for (const id of ["sections", "main"]) {
    const [node, wanted] = [document.getElementById(id), page.getElementById(id)];
    if (node && wanted) morph(node, wanted);
  }
  document.title = page.title;
  for (const form of document.forms) {
    if (tops.get(form) !== form.getBoundingClientRect().top) movedAt.set(form, Date.now());
  }
}

/**
 * Asks for the page again while it is visible. The service answers 304 until the ledger has grown.
 * @param {string} version
 * @param {HTMLElement} status
 * @returns {Promise<void>}
 */
async function follow(version, status) {
  status.textContent = "Live";
  for (let pause = POLL_MS; ; ) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden) continue;
    const began = Date.now();
    let problem = "";
    try {
      const response = await fetch(location.href, { headers: { "If-None-Match": version }, signal: AbortSignal.timeout(60_000) });
      if (response.status === 401) return location.reload();
      if (response.ok) {
        show(new DOMParser().parseFromString(await response.text(), "text/html"));
        version = response.headers.get("ETag") ?? version;
      } else if (response.status !== 304) {
        problem = "Not updating";
      }
    } catch {
      problem = "Offline";
    }
    if (status.textContent !== (problem || "Live")) status.textContent = problem || "Live";
    status.classList.toggle("stale", problem !== "");
    // A page that is costly to make, far into a long run, asks less often.
    pause = Math.min(Math.max(POLL_MS, 5 * (Date.now() - began)), 30_000);
  }
}

/**
 * @param {number} step
 * @returns {void}
 */
function focusRow(step) {
  const rows = [...document.querySelectorAll("[data-row]")].filter((row) => row.checkVisibility());
  const row = rows[Math.max(rows.findIndex((row) => row.contains(document.activeElement)) + step, 0)];
  if (row instanceof HTMLElement) row.focus();
}

/**
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
function find(selector) {
  return document.querySelector(selector);
}

/** @type {Record<string, (() => void) | undefined>} */
const keys = {
  j: () => focusRow(1),
  k: () => focusRow(-1),
  "/": () => (find(".find input") ? find(".find input")?.focus() : location.assign("./#find")),
  ArrowLeft: () => find("a[rel=prev]")?.click(),
  ArrowRight: () => find("a[rel=next]")?.click(),
};

document.addEventListener("keydown", (event) => {
  const act = keys[event.key];
  const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  if (!act || typing || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  act();
});

document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const question = event.submitter?.dataset.confirm;
  const moved = form.method === "post" && Date.now() - (movedAt.get(form) ?? 0) < SETTLE_MS;
  if (moved || (question && !confirm(question))) event.preventDefault();
});

/**
 * Keeps the session's key, which no other origin can read, or uses it to reach a page that was asked for without it.
 * @returns {void}
 */
function resumeSession() {
  if (document.body.dataset.key) return localStorage.setItem("key", document.body.dataset.key);
  const key = localStorage.getItem("key");
  const path = `/console/${key}/${location.pathname.split("/").pop()}`;
  if (key && find("#resume") && path !== location.pathname) location.replace(path + location.search + location.hash);
}

const liveStatus = document.getElementById("live");
if (liveStatus && document.body.dataset.version) void follow(document.body.dataset.version, liveStatus);
resumeSession(); // last, since it throws in a browser that refuses storage
