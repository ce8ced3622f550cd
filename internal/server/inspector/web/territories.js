// The panel about the shards' territories.

import { byId, counted, hasSelection, make, setText } from "./dom.js";

/** @import { ShardStatus, Status } from "./api.js" */
/** @import { Point } from "./camera.js" */

const MAX_FLAGGED = 5;

/**
 * Returns the shards that have neither a territory nor entities. A keyed world has no territories, and so no spares.
 * @type {(status: Status) => ShardStatus[]}
 */
export function spares({ shards }) {
  return shards.some(({ box }) => box) ? shards.filter(({ box, entities }) => !box && entities === 0) : [];
}

/**
 * Returns the shard whose territory holds a place, or -1.
 * @type {(status: Status, point: Point) => number}
 */
export function shardAt({ shards }, { x, y }) {
  return shards.findIndex(({ box }) => box && x >= box[0] && y >= box[1] && x < box[2] && y < box[3]);
}

/** @param {Status} status The panel shows only in a world that has shards beyond its grid, or one that cannot split. */
export function showTerritories(status) {
  const territories = status.shards.filter(({ box }) => box).length;
  const flagged = status.shards.flatMap(({ cannotSplit }, id) => (cannotSplit ? [`Shard ${id} cannot split: ${cannotSplit}`] : []));
  if (flagged.length > MAX_FLAGGED) flagged.splice(MAX_FLAGGED, Infinity, `And ${flagged.length - MAX_FLAGGED} more.`);
  const grid = territories === 0 || territories === status.shards.length;
  // Once it is there it stays, or the panels would jump whenever the last spare is taken.
  byId("territories").hidden &&= grid && flagged.length === 0;
  setText("territory-count", `${territories} in use · ${counted(spares(status).length, "spare", "spares")}`);
  if (!hasSelection("cannot-split")) byId("cannot-split").replaceChildren(...flagged.map((text) => make("li", "", text)));
}
