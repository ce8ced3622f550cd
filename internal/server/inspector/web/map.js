// Draws the map, layer by layer.

import { counted, freshContext, milliseconds } from "./dom.js";
import { HOT, nodeColor, templateColor, WARNING } from "./palette.js";
import { drawScenery, drawShapes } from "./scenery.js";

/** @import { ShardStatus, Status, World } from "./api.js" */
/** @import { Camera, Point } from "./camera.js" */
/** @import { Stage } from "/client/index.js" */
/** @import { Shape } from "./overlays.js" */
/** @import { Density, View } from "./view.js" */

/** @typedef {{at: Point, label: string, color: string}} Marker */
/** @typedef {{world: World, status: Status, view: View, camera: Camera, room: string, shard: number, labels: boolean, markers: Marker[], overlays: Shape[], explained: Shape[]}} Scene */
/** @typedef {CanvasRenderingContext2D} Context */

// The share of a tick's time from which a shard is drawn as hot.
const HOT_SHARE = 0.5;
const TURN = 2 * Math.PI;

/**
 * Draws a scene, and returns how many entities of each template are on the canvas.
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 */
export function drawMap(canvas, scene) {
  const context = freshContext(canvas);
  const { world, view, camera } = scene;
  const cells = shardCells(scene);
  context.fillStyle = "#0f1522";
  context.fillRect(camera.screenX(0), camera.screenY(world.height), world.width * camera.scale, world.height * camera.scale);
  drawShards(context, scene, cells);
  drawScenery(context, camera, world, scene.room);
  drawShapes(context, camera, scene.overlays, Math.min(Math.max(1.5, 0.25 * camera.scale), 8));
  if (view.density) drawDensity(context, camera, view.density);
  const counts = view.stage ? drawEntities(context, scene, view.stage) : new Map();
  drawShapes(context, camera, scene.explained, 2);
  if (scene.labels) drawShardLabels(context, scene, cells);
  for (const marker of scene.markers) drawMarker(context, camera, marker);
  return /** @type {Map<string, number>} */ (counts);
}

/** @typedef {ReturnType<typeof shardCells>} Cells */

/**
 * Returns the territories on the canvas, with their rectangles in pixels. A room has none.
 * @param {Scene} scene
 */
function shardCells({ world, status, camera, room }) {
  return status.shards
    .flatMap((shard, id) => {
      if (!shard.box || room) return [];
      const [minX, minY, maxX, maxY] = shard.box;
      return [{
        id, shard,
        left: camera.screenX(minX),
        top: camera.screenY(maxY),
        width: (maxX - minX) * camera.scale,
        height: (maxY - minY) * camera.scale,
        color: nodeColor(status, shard.node),
        load: (shard.costMs * world.tickRate) / 1000,
      }];
    })
    .filter(({ left, top, width, height }) => left < camera.width && top < camera.height && left + width > 0 && top + height > 0);
}

/** @type {(shard: ShardStatus, load: number) => string | undefined} */
function alarmColor(shard, load) {
  if (load >= HOT_SHARE) return HOT;
  return shard.cannotSplit ? WARNING : undefined;
}

/** @type {(context: Context, scene: Scene, cells: Cells) => void} */
function drawShards(context, scene, cells) {
  for (const { id, shard, left, top, width, height, color, load } of cells) {
    const chosen = id === scene.shard;
    context.fillStyle = color;
    context.globalAlpha = 0.09 + 0.25 * Math.min(1, load);
    context.fillRect(left, top, width, height);
    const alarm = alarmColor(shard, load);
    context.strokeStyle = alarm ?? color;
    context.globalAlpha = chosen || alarm ? 1 : 0.45;
    context.lineWidth = chosen || shard.cannotSplit ? 2 : 1;
    context.setLineDash(shard.cannotSplit ? [6, 4] : []);
    if (width > 6 || chosen || alarm) context.strokeRect(left + 0.5, top + 0.5, width - 1, height - 1);
  }
  context.setLineDash([]);
  context.globalAlpha = 1;
}

/** @type {(context: Context, scene: Scene, cells: Cells) => void} */
function drawShardLabels(context, { camera }, cells) {
  const highest = cells.reduce((most, { load }) => Math.max(most, load), 1e-9);
  for (const { id, shard, left, top, width, height, color, load } of cells) {
    // A label stays on the canvas for as long as enough of its shard does.
    const x = Math.max(left, 0) + 5;
    const y = Math.max(top, 0) + 5;
    const cost = milliseconds(shard.costMs);
    const name = `#${id}${shard.pinned ? " pinned" : ""}${shard.cannotSplit ? " cannot split" : ""}`;
    const texts = [`${name} · ${counted(shard.entities, "entity", "entities")} · ${cost}`, `${name} · ${cost}`, name, `#${id}`];
    const text = texts.find((t) => x + context.measureText(t).width + 16 < Math.min(left + width, camera.width) && context.measureText(t).width < 0.6 * width);
    if (!text || y + 26 > top + height) continue;
    const length = context.measureText(text).width + 10;
    context.fillStyle = "#0b0f17ee";
    context.fillRect(x, y, length, 19);
    context.fillStyle = alarmColor(shard, load) ?? color;
    context.fillText(text, x + 5, y + 12.5);
    context.fillRect(x, y + 17, (length * load) / highest, 2);
  }
}

/** @type {WeakMap<Density, HTMLCanvasElement>} */
const heatMaps = new WeakMap();

/** @param {Density} density */
function heatMap({ columns, rows, counts }) {
  const canvas = Object.assign(document.createElement("canvas"), { width: columns, height: rows });
  const image = new ImageData(columns, rows);
  const most = counts.reduce((a, b) => Math.max(a, b), 1);
  counts.forEach((count, i) => {
    const heat = count / most;
    const pixel = (rows - 1 - Math.floor(i / columns)) * columns + (i % columns);
    if (count > 0) image.data.set([120 + 135 * heat, 170 + 50 * heat, 255 - 130 * heat, 40 + 190 * heat], 4 * pixel);
  });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}

/** @type {(context: Context, camera: Camera, density: Density) => void} */
function drawDensity(context, camera, density) {
  const image = heatMaps.get(density) ?? heatMap(density);
  heatMaps.set(density, image);
  const { minX, minY, maxX, maxY } = density.box;
  context.drawImage(image, camera.screenX(minX), camera.screenY(maxY), (maxX - minX) * camera.scale, (maxY - minY) * camera.scale);
}

/**
 * Draws each entity as its representation says: an arrow for high detail, a disc for low, a dot if
 * it is instanced. One that a game would not draw is a faint dot, since an inspector hides nothing.
 * @type {(context: Context, scene: Scene, stage: Stage) => Map<string, number>}
 */
function drawEntities(context, { world, camera }, stage) {
  const radius = Math.min(Math.max(0.4 * camera.scale, Math.min(0.9, camera.width / 800)), 9);
  /** @type {Map<string, {count: number, color: string}>} */
  const kinds = new Map();
  let current;
  for (const [{ template }, { mode, x: worldX, y: worldY, heading }] of stage.figures) {
    const x = camera.screenX(worldX);
    const y = camera.screenY(worldY);
    if (x < -radius || y < -radius || x > camera.width + radius || y > camera.height + radius) continue;
    let kind = kinds.get(template);
    if (!kind) kinds.set(template, (kind = { count: 0, color: templateColor(world, template) }));
    kind.count++;
    if (kind !== current) context.fillStyle = (current = kind).color;
    context.globalAlpha = mode === "none" ? 0.6 : 0.92;
    if (mode === "high") drawArrow(context, x, y, 1.3 * radius + 1.4, heading);
    else if (mode === "low" || radius > 1.9) drawDisc(context, x, y, mode === "low" ? radius + 0.5 : 0.9 * radius);
    else context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
  }
  context.globalAlpha = 1;
  return new Map([...kinds].map(([template, { count }]) => [template, count]));
}

/** @type {(context: Context, x: number, y: number, radius: number) => void} */
function drawDisc(context, x, y, radius) {
  context.beginPath();
  context.arc(x, y, radius, 0, TURN);
  context.fill();
}

/** @type {(context: Context, x: number, y: number, size: number, heading: number) => void} */
function drawArrow(context, x, y, size, heading) {
  context.beginPath();
  for (const [turn, reach] of [[0, 1.2], [0.39, 1], [0.5, 0.35], [0.61, 1]]) {
    context.lineTo(x + size * reach * Math.cos(heading + turn * TURN), y - size * reach * Math.sin(heading + turn * TURN));
  }
  context.fill();
}

/** @type {(context: Context, camera: Camera, marker: Marker) => void} */
function drawMarker(context, camera, { at, label, color }) {
  const x = camera.screenX(at.x);
  const y = camera.screenY(at.y);
  const radius = 7 + Math.min(0.6 * camera.scale, 12);
  context.strokeStyle = color;
  context.lineWidth = 2;
  context.beginPath();
  context.arc(x, y, radius, 0, TURN);
  context.stroke();
  if (!label) return;
  const length = context.measureText(label).width + 12;
  context.fillStyle = color;
  context.beginPath();
  context.roundRect(x - length / 2, y - radius - 22, length, 17, 4);
  context.fill();
  context.fillStyle = "#06101f";
  context.fillText(label, x - length / 2 + 6, y - radius - 9.5);
}
