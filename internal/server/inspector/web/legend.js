// Says what the map's lines mean. The shapes of entities are always the same, so the page itself lists those.

import { byId, make } from "./dom.js";
import { layersIn } from "./scenery.js";

/** @import { World } from "./api.js" */
/** @import { Explanation, Shape } from "./overlays.js" */

const MAX_ENTRIES = 16;

let shown = "";

/**
 * @param {World} world
 * @param {string} room
 * @param {Explanation} overlays
 * @param {Shape[]} selected The shapes that explain the selected entity.
 */
export function showLines(world, room, overlays, selected) {
  // A faint layer would not show in so small a sample.
  const scenery = layersIn(world, room).map(({ layer, pen }) => ({ label: layer.name, color: pen.color.replace(/^(#.{6})..$/, (_, rgb) => `${rgb}66`), kind: pen.dash ? "dashed" : "line" }));
  /** @type {(shapes: Shape[]) => typeof scenery} */
  const kinds = (shapes) => {
    const distinct = new Map(shapes.map(({ label, color, points }) => [label + color, { label, color, kind: points.length === 2 ? "diamond" : "line" }]));
    return [...distinct.values()].sort((a, b) => a.label.localeCompare(b.label));
  };
  const entries = [...kinds(selected), ...kinds(overlays.shapes), ...scenery].slice(0, MAX_ENTRIES);
  const next = JSON.stringify([entries, overlays.lines]);
  if (next === shown) return;
  shown = next;
  byId("legend-lines").replaceChildren(
    ...entries.map(({ label, color, kind }) => {
      const sample = make("span", `sample ${kind}`);
      sample.style.color = color;
      return make("li", "", sample, label);
    }),
    ...overlays.lines.map(({ label, text }) => make("li", "", `${label} ${text}`)),
  );
}
