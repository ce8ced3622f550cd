// Small helpers for the page. All text goes in as text, never as markup.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id An input, a select or a button. */
export const control = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * Makes an element.
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * Sets an element's text. Unchanged text is left alone, so that it can be selected.
 * @param {string} id
 * @param {string} text
 */
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** @param {string} id Returns whether the user is selecting, or has selected, text in an element. Changing it would clear that. */
export function hasSelection(id) {
  const selection = getSelection();
  return byId(id).matches(":active") || (selection?.isCollapsed === false && selection.containsNode(byId(id), true));
}

/** @param {string} color */
export function swatch(color) {
  const dot = make("span", "swatch");
  dot.style.background = color;
  return dot;
}

/** @param {number} n */
export const grouped = (n) => n.toLocaleString("en-US");

/** @type {(n: number, one: string, many: string) => string} */
export const counted = (n, one, many) => `${grouped(n)} ${n === 1 ? one : many}`;

/** @param {number} ms */
export const milliseconds = (ms) => `${ms.toFixed(ms < 1 ? 2 : 1)} ms`;

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let toastTimer = 0;

/**
 * Shows a message for a few seconds.
 * @param {unknown} message
 */
export function toast(message) {
  setText("toast", message instanceof Error ? message.message : String(message));
  byId("toast").hidden = false;
  window.clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => (byId("toast").hidden = true), 5000);
}

/**
 * Runs what a button does, ignoring it meanwhile, and shows a failure.
 * @param {string} id
 * @param {() => Promise<unknown>} action
 */
export async function press(id, action) {
  const button = control(id);
  if (button.ariaBusy === "true") return;
  button.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    toast(error);
  } finally {
    button.ariaBusy = "false";
  }
}

/**
 * Returns a canvas's context, cleared, sharp on this screen, and measured in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function freshContext(canvas) {
  const ratio = window.devicePixelRatio;
  const width = Math.round(canvas.clientWidth * ratio);
  const height = Math.round(canvas.clientHeight * ratio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
  context.font = "11px system-ui, sans-serif";
  return context;
}
