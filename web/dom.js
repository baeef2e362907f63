// web/dom.js: helpers for building elements, for the theme, for canvases and for the tooltip. Text from outside, such
// as a function's name, only ever becomes a text node and never markup, so it cannot inject a script.

/**
 * Creates an element with these properties and children.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<Omit<HTMLElementTagNameMap[Tag], "style">>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {string} name The name of a CSS variable. */
export function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}

/** @param {string} choice "light", "dark", or "" to follow the system. */
export function applyTheme(choice) {
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)").matches;
  document.documentElement.dataset.theme = choice || (systemIsDark ? "dark" : "light");
}

/**
 * Clears a canvas and sizes it for the screen's density. Drawing is then in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function beginDrawing(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return { context, width, height };
}

const tooltip = make("div", { className: "tooltip", role: "status", hidden: true });

/**
 * Shows the tooltip beside a point, which is given in window coordinates, and keeps it inside the window.
 * @param {string} text
 * @param {number} x
 * @param {number} y
 */
export function showTooltip(text, x, y) {
  if (!tooltip.isConnected) document.body.append(tooltip);
  tooltip.textContent = text;
  tooltip.hidden = false;
  // The tooltip is measured at the left edge, where its last position cannot have narrowed it.
  tooltip.style.left = "0";
  const fitsBelow = y + 16 + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(x + 12, innerWidth - tooltip.offsetWidth - 24))}px`;
  tooltip.style.top = `${fitsBelow ? y + 16 : Math.max(0, y - 16 - tooltip.offsetHeight)}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}
