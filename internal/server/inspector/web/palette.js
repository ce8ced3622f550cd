/** @import { Status, World } from "./api.js" */

const NODES = ["#5aa9ff", "#45d6b0", "#b58cff", "#ffb454", "#ff7a9c", "#9bd356", "#53d2ee", "#d9a68a"];
const TEMPLATES = ["#e8eefb", "#ffc861", "#ff8fa3", "#7ff0c8", "#c9adff", "#8fd3ff", "#d4f07a", "#ffab7a"];

export const MUTED = "#93a0b8";
export const HOT = "#ff7a85";
export const WARNING = "#ffe066";

/** @type {Map<string, string>} By name. */
const nodeColors = new Map();

/** @param {Status} status Gives each new node the colour that is used least. A node keeps its colour while it is a member. */
export function assignColors({ nodes }) {
  if (nodes.length === 0) return; // a node that has just started knows of none
  for (const name of nodeColors.keys()) if (!nodes.some((node) => node.name === name)) nodeColors.delete(name);
  const uses = (/** @type {string} */ color) => [...nodeColors.values()].filter((used) => used === color).length;
  for (const { name } of nodes) {
    if (!nodeColors.has(name)) nodeColors.set(name, NODES.reduce((best, color) => (uses(color) < uses(best) ? color : best)));
  }
}

/** @type {(status: Status, name: string) => string} */
export const nodeColor = (status, name) => (status.nodes.some((node) => node.name === name && node.alive) && nodeColors.get(name)) || HOT;

/** @type {(world: World, name: string) => string} */
export const templateColor = (world, name) => TEMPLATES[Math.max(0, world.templates.indexOf(name)) % TEMPLATES.length];
