// web/state.js: keeps the state of the web UI in the fragment of its URL, so that a link shows a colleague the same
// view and the Back button works. The fragment is a query string. Listeners are called when it changes, and when the
// system switches between light and dark.

/** @type {(() => void)[]} */
const stateListeners = [];

export function currentState() {
  return new URLSearchParams(location.hash.slice(1));
}

/**
 * Returns the value of one key, or "" if the URL does not have it.
 * @param {string} key
 */
export function stateOf(key) {
  return currentState().get(key) ?? "";
}

/**
 * Returns a link to the current state with these changes made.
 * @param {Record<string, string>} changes An empty value removes its key.
 */
export function linkWith(changes) {
  const state = currentState();
  for (const [key, value] of Object.entries(changes)) {
    if (value) state.set(key, value);
    else state.delete(key);
  }
  return `#${state}`;
}

function announceState() {
  for (const listener of stateListeners) listener();
}

/**
 * Changes the state, and calls the listeners.
 * @param {Record<string, string>} changes
 * @param {boolean} isUndoable Whether the change gets an entry in the browser's history, so that Back undoes it.
 */
export function changeState(changes, isUndoable = true) {
  const link = linkWith(changes);
  if (isUndoable && link !== location.hash) history.pushState(null, "", link);
  else history.replaceState(null, "", link);
  announceState();
}

/** @param {() => void} listener */
export function onStateChange(listener) {
  stateListeners.push(listener);
}

addEventListener("hashchange", announceState);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", announceState);
