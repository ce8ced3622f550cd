// Draws the simulation's own lines: its scenery, its overlays, and the shapes that explain an entity.

/** @import { World } from "./api.js" */
/** @import { Camera } from "./camera.js" */
/** @import { Shape } from "./overlays.js" */

/** @typedef {World["scenery"][number]} Layer */
/** @typedef {{color: string, width: number, least: number, dash?: number[]}} Pen Its width is in the world's units, and at least so many pixels. */

/** @type {Map<string, Pen>} The layers of the gameplay kit, which every room has too. */
const KIT_PENS = new Map([
  ["lanes", { color: "#8ea4cf26", width: 2.5, least: 1 }],
  ["walls", { color: "#6283b8", width: 0.12, least: 1.2 }],
  ["doors", { color: "#c99a5b", width: 0.45, least: 6, dash: [2, 3] }],
  ["exits", { color: "#b58cff", width: 0.3, least: 4 }],
]);
const OTHER_COLORS = ["#ffd58a38", "#7ff0c838", "#ff8fa338", "#c9adff38", "#d4f07a38", "#8fd3ff38"];
const SOLID = "#566a9266";
const WIDEST = 48; // pixels
// A canvas drops a line of no length, such as an exit that is a point.
const SPECK = 0.01;

/**
 * Returns the layers that a room has, or the open world, with their pens.
 * @param {World} world
 * @param {string} room
 */
export function layersIn(world, room) {
  let others = 0;
  return world.scenery
    .filter(({ name }) => !room || world.keyed || KIT_PENS.has(name))
    .map((layer) => ({ layer, pen: KIT_PENS.get(layer.name) ?? { color: OTHER_COLORS[others++ % OTHER_COLORS.length], width: 2.5, least: 1 } }));
}

/** @type {WeakMap<Layer, Path2D>} In the world's units. A map may have a million corners, so each layer is traced once. */
const paths = new WeakMap();

/** @param {Layer} layer */
function trace(layer) {
  const path = new Path2D();
  for (const line of layer.lines ?? []) {
    line?.forEach(([x, y], i) => (i === 0 ? path.moveTo(x - SPECK, y) : path.lineTo(x, y)));
  }
  paths.set(layer, path);
  return path;
}

/** @type {WeakMap<Path2D, Path2D>} By the walls round them. */
const solids = new WeakMap();

/** @type {(context: CanvasRenderingContext2D, world: World, walls: Path2D) => void} Shades what cannot be walked on. */
function fillSolid(context, world, walls) {
  let solid = solids.get(walls);
  if (!solid) {
    solids.set(walls, (solid = new Path2D(walls)));
    solid.rect(0, 0, world.width, world.height);
  }
  context.fillStyle = SOLID;
  context.fill(solid, "evenodd");
}

/** @type {(context: CanvasRenderingContext2D, camera: Camera, world: World, room: string) => void} */
export function drawScenery(context, camera, world, room) {
  const { scale } = camera;
  context.save();
  context.transform(scale, 0, 0, -scale, camera.screenX(0), camera.screenY(0));
  context.lineJoin = "round";
  for (const { layer, pen } of layersIn(world, room)) {
    const path = paths.get(layer) ?? trace(layer);
    if (layer.name === "walls" && world.hasGround) fillSolid(context, world, path);
    context.strokeStyle = pen.color;
    context.lineWidth = Math.min(Math.max(pen.least, pen.width * scale), WIDEST) / scale;
    context.lineCap = pen.dash ? "butt" : "round";
    context.setLineDash((pen.dash ?? []).map((pixels) => pixels / scale));
    context.stroke(path);
  }
  context.restore();
}

/**
 * Draws lines of a width in pixels, and points as diamonds, which no entity is.
 * @type {(context: CanvasRenderingContext2D, camera: Camera, shapes: Shape[], width: number) => void}
 */
export function drawShapes(context, camera, shapes, width) {
  context.lineWidth = width;
  context.lineCap = context.lineJoin = "round";
  for (const { color, points } of shapes) {
    context.strokeStyle = context.fillStyle = color;
    context.beginPath();
    if (points.length === 2) {
      for (const [dx, dy] of [[6, 0], [0, 6], [-6, 0], [0, -6]]) context.lineTo(camera.screenX(points[0]) + dx, camera.screenY(points[1]) + dy);
      context.fill();
    } else {
      for (let i = 0; i < points.length; i += 2) context.lineTo(camera.screenX(points[i]), camera.screenY(points[i + 1]));
      context.stroke();
    }
  }
}
