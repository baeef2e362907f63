// All of the page's state is in the fragment of its URL, so that a link shows a colleague the same.

/** @type {(() => void)[]} */
const stateListeners = [];

export function currentState() {
  return new URLSearchParams(location.hash.slice(1));
}

/** @param {string} key */
export function stateOf(key) {
  return currentState().get(key) ?? "";
}

/** @param {Record<string, string>} changes An empty value removes its key. */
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

/** @param {Record<string, string>} changes @param {boolean} isStep Whether Back undoes it. */
export function changeState(changes, isStep = true) {
  const link = linkWith(changes);
  if (isStep && link !== location.hash) history.pushState(null, "", link);
  else history.replaceState(null, "", link);
  announceState();
}

/** @param {() => void} listener */
export function onStateChange(listener) {
  stateListeners.push(listener);
}

addEventListener("hashchange", announceState);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", announceState);
