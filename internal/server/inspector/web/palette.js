/** @import { Status, World } from "./api.js" */

const NODES = ["#5aa9ff", "#45d6b0", "#b58cff", "#ffb454", "#ff7a9c", "#9bd356", "#53d2ee", "#d9a68a"];
const TEMPLATES = ["#e8eefb", "#ffc861", "#ff8fa3", "#7ff0c8", "#c9adff", "#8fd3ff", "#d4f07a", "#ffab7a"];

export const MUTED = "#93a0b8";
export const HOT = "#ff7a85";

/** @type {(status: Status, name: string) => string} */
export function nodeColor(status, name) {
  const i = status.nodes.findIndex((node) => node.name === name);
  return status.nodes[i]?.alive ? NODES[i % NODES.length] : HOT;
}

/** @type {(world: World, name: string) => string} */
export const templateColor = (world, name) => TEMPLATES[Math.max(0, world.templates.indexOf(name)) % TEMPLATES.length];
