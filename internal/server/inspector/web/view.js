import { address, callWorld, token } from "./api.js";
import { Client, Stage } from "/client/index.js";

/** @import { Status, World } from "./api.js" */
/** @import { Box, Camera, Point } from "./camera.js" */
/** @import { Entity, Selection } from "/client/index.js" */

/** @typedef {{box: Box, columns: number, rows: number, counts: number[], total: number}} Density */

/** Past this many entities in view, the map shows their density. */
const MAX_ENTITIES = 30_000;
/** On a slow computer that limit falls, down to this, until a frame takes less than MAX_FRAME_COST milliseconds. */
const MIN_ENTITIES = 1000;
const MAX_FRAME_COST = 200;
const FRAMES_A_SECOND = 30;
// A view of many entities shows each so small that fewer frames look the same.
const UPDATES_A_SECOND = 150_000;
// The share of the page's time that frames may take. A browser queues all that it cannot keep up
// with, and the node's other answers wait behind that queue.
const FRAME_SHARE = 0.25;
const FIRST_FRAME_COST = 60; // milliseconds, until one has been measured
const MAX_EVERY = 2 ** 16;
const RECOUNT_TIME = 1000;
const DRAWN = ["position", "orientation"];
const DENSITY_CELL = 5; // pixels
// The subscription reaches past the canvas by this share, so that panning uncovers no gap.
const OVERSCAN = 0.15;

/** What is known of the part of the world that the camera shows: its entities, or else their density. */
export class View {
  /** @type {Density | undefined} */
  density;
  /** @type {Stage | undefined} Set once the client has a frame. */
  stage;
  /** @type {Client | undefined} */
  #client;
  /** @type {Selection} All but its rate. */
  #wanted = {};
  #selection = "";
  #room = "";
  /** The world's ticks a second, and what a frame has lately cost in milliseconds. */
  #tickRate = 0;
  #frameCost = FIRST_FRAME_COST;
  #limit = MAX_ENTITIES;
  #countedAt = 0;
  #camera;

  /** @param {Camera} camera */
  constructor(camera) {
    this.#camera = camera;
  }

  /**
   * Follows the camera. Calls must not overlap.
   * @param {Status} status
   * @param {World} world
   * @param {string} selected An entity to hold wherever it is, since it may leap out of the view. Or "".
   * @param {string} room Or "".
   */
  async refresh(status, world, selected, room) {
    if (room !== this.#room) this.close();
    this.#room = room;
    const box = overscan(this.#camera.box);
    const held = this.stage?.figures.size ?? 0;
    // Counting costs the world a scan, so it is done only while the view may be too full.
    if (status.entities > this.#limit && (!this.#client || held >= this.#limit)) {
      const fresh = performance.now() - this.#countedAt < RECOUNT_TIME;
      if (fresh && JSON.stringify(box) === JSON.stringify(this.density?.box)) return;
      const density = await this.#count(box);
      this.#countedAt = performance.now();
      // The gap keeps a view near the limit from flipping back and forth.
      if (density.total > this.#limit * (this.density ? 0.8 : 1)) {
        this.close();
        this.density = density;
        this.#limit = Math.min(Math.ceil(1.02 * this.#limit), MAX_ENTITIES); // the computer may have been slow only for a while
        return;
      }
    }
    this.#tickRate = status.state === "running" ? status.tickTimes.rate || world.tickRate : 0;
    this.#wanted = { box, entities: selected ? [selected] : [], fragments: DRAWN.filter((name) => world.replicated.includes(name)), maxEntities: this.#limit };
    if (room) this.#wanted.room = room;
    this.#select();
  }

  /** Asks for as many frames as the screen shows and the page can take. An unpaced world can run far more ticks. */
  #select() {
    const frameRate = Math.min(FRAMES_A_SECOND, UPDATES_A_SECOND / (this.stage?.figures.size ?? 0), (1000 * FRAME_SHARE) / this.#frameCost);
    const every = 2 ** Math.round(Math.log2(Math.min(Math.max(1, this.#tickRate / frameRate), MAX_EVERY)));
    const selection = { ...this.#wanted, every };
    if (this.#client) this.#client.clock.delay = Math.max(100, 2000 / frameRate);
    if (!this.#client) this.#subscribe(selection);
    else if (JSON.stringify(selection) !== this.#selection) this.#client.select(selection);
    this.#selection = JSON.stringify(selection);
  }

  close() {
    this.#client?.close();
    this.#client = this.stage = this.density = undefined;
  }

  /** @param {Point} viewer Places the entities for this moment, with detail by their distance from the viewer. */
  place(viewer) {
    if (this.#client) this.stage?.update(viewer, this.#client.clock.tick());
  }

  /** @param {string} id */
  figure(id) {
    const entity = this.stage && this.#client?.mirror.entities.get(id);
    return entity && this.stage?.figures.get(entity);
  }

  /**
   * @param {Point} point
   * @param {number} reach
   * @returns {Entity | undefined}
   */
  nearest(point, reach) {
    let found;
    for (const [entity, { x, y }] of this.stage?.figures ?? []) {
      const distance = Math.hypot(x - point.x, y - point.y);
      if (distance < reach) [found, reach] = [entity, distance];
    }
    return found;
  }

  /** @param {Selection} selection */
  #subscribe(selection) {
    let arrived = 0;
    class TimedSocket extends WebSocket {
      /** @param {string} url */
      constructor(url) {
        super(url);
        this.addEventListener("message", () => (arrived = performance.now()));
      }
    }
    const client = (this.#client = new Client({ addresses: [address], token, selection, WebSocket: TimedSocket }));
    client.on("frame", ({ full }) => {
      if (full || this.#client !== client) return;
      const cost = performance.now() - arrived;
      const slower = cost > 2 * this.#frameCost;
      this.#frameCost += (slower ? 0.5 : 0.2) * (cost - this.#frameCost);
      const held = client.mirror.entities.size;
      if (this.#frameCost > MAX_FRAME_COST && held > MIN_ENTITIES) {
        this.#limit = Math.max(Math.floor((held * MAX_FRAME_COST) / this.#frameCost / 2), MIN_ENTITIES);
        this.#frameCost = MAX_FRAME_COST / 2;
        this.close(); // which drops the frames that are piling up
      } else if (slower) {
        this.#select(); // The next refresh would wait behind them.
      }
    });
    // The client reconnects by itself. If it gives up, the next refresh makes another.
    client.on("close", () => {
      if (this.#client === client) this.#client = this.stage = undefined;
    });
    client.start().then(() => {
      if (this.#client !== client) return;
      this.stage = new Stage(client.mirror);
      this.density = undefined;
    }, () => {});
  }

  /** @type {(box: Box) => Promise<Density>} */
  async #count(box) {
    const cells = (/** @type {number} */ length) => Math.min(256, Math.ceil((length * this.#camera.scale) / DENSITY_CELL));
    const columns = cells(box.maxX - box.minX);
    const rows = cells(box.maxY - box.minY);
    const { counts = [], total = 0 } = await callWorld("Density", { box, columns, rows, room: this.#room || undefined });
    return { box, columns, rows, counts, total: Number(total) };
  }
}

/** @type {(box: Box) => Box} */
function overscan({ minX, minY, maxX, maxY }) {
  const x = (maxX - minX) * OVERSCAN;
  const y = (maxY - minY) * OVERSCAN;
  return { minX: minX - x, minY: minY - y, maxX: maxX + x, maxY: maxY + y };
}
