// Turns the controls into inputs. All of the page's netcode is here.

/** @import { Client, Predictor } from "/client/index.js" */
/** @import { Controls } from "./controls.js" */
/** @import { Point, Scene } from "./scene.js" */

// These follow combat.go and loot.go. Times are in milliseconds.
const RELOAD_TIME = 300;
const REACH = 5;
const BAG_SIZE = 8;
const GRAB_PAUSE = 400;
/** While the world does not answer, the player stops after this many steps. */
const MAX_AHEAD = 30;

/** The one whom this page plays. */
export class Player {
  #client;
  #controls;
  #scene;
  /** @type {Predictor<Point & {stride: number}, Point>} */
  #walker;
  /** The last step, and when it ends. */
  #step = { x: 0, y: 0, ends: 0 };
  #loadedAt = 0;
  #grabbedAt = 0;
  #timed = { sequence: 0, sentAt: 0 };
  /** How long the world took to apply a recent step, in milliseconds. */
  lag = 0;

  /**
   * @param {Client} client
   * @param {Controls} controls
   * @param {Scene} scene
   */
  constructor(client, controls, scene) {
    this.#client = client;
    this.#controls = controls;
    this.#scene = scene;
    this.#walker = client.predict({
      input: "walk",
      read: ({ position, fragments }) => position && { x: position.x, y: position.y, stride: fragments.legs.stride },
      // The twin of walk in players.go.
      step: ({ x, y, stride }, /** @type {Point} */ way) => {
        const [width, height] = client.mirror.schema.size;
        const scale = stride / Math.max(1, Math.hypot(way.x, way.y));
        return { x: Math.min(Math.max(x + way.x * scale, 0), width), y: Math.min(Math.max(y + way.y * scale, 0), height), stride };
      },
      snap: 10,
    });
    client.on("frame", ({ applied }) => {
      if (this.#timed.sequence === 0 || applied < this.#timed.sequence) return;
      this.lag = performance.now() - this.#timed.sentAt;
      this.#timed.sequence = 0;
    });
  }

  get corrections() {
    return this.#walker.corrections;
  }

  /**
   * Acts on the controls, and returns where to draw the player.
   * @param {number} now
   * @param {number} tick The one at which the others are drawn.
   * @returns {Point | undefined}
   */
  update(now, tick) {
    const tickTime = 1000 / this.#client.mirror.schema.tick_rate;
    this.#walk(now, tickTime);
    const drawn = this.#walker.drawn(now);
    if (!drawn) return undefined;
    // A screen shows more pictures than the world has ticks, so each step is spread over its tick.
    const ahead = Math.max(this.#step.ends - now, 0) / tickTime;
    const at = { x: drawn.x - this.#step.x * ahead, y: drawn.y - this.#step.y * ahead };
    this.#shoot(now, tick, at);
    this.#grab(now, at);
    if (this.#controls.took("KeyQ")) this.#client.send("heal");
    return at;
  }

  /** @type {(now: number, tickTime: number) => void} */
  #walk(now, tickTime) {
    const way = this.#controls.direction;
    const walks = () => (way.x !== 0 || way.y !== 0) && this.#client.pending < MAX_AHEAD;
    // After a rest, the first step is half done at once. A slow screen makes up for three steps at most.
    if (!walks() && this.#step.ends < now) this.#step = { x: 0, y: 0, ends: now - tickTime / 2 };
    this.#step.ends = Math.max(this.#step.ends, now - 3 * tickTime);
    for (let from; walks() && this.#step.ends <= now && (from = this.#walker.state); ) {
      const sequence = this.#walker.send(way);
      const to = this.#walker.state ?? from;
      this.#step = { x: to.x - from.x, y: to.y - from.y, ends: this.#step.ends + tickTime };
      if (this.#timed.sequence === 0) this.#timed = { sequence, sentAt: performance.now() };
    }
  }

  /** @type {(now: number, tick: number, at: Point) => void} */
  #shoot(now, tick, at) {
    if (now < this.#loadedAt || !(this.#controls.took("Mouse") || this.#controls.holds("Mouse"))) return;
    const target = this.#scene.pointAt(this.#controls.pointer, at);
    // With the tick on the screen, the world tests the shot against what the player saw.
    if (this.#client.send("shoot", target, tick) === 0) return;
    this.#loadedAt = now + RELOAD_TIME;
    this.#scene.showOwnShot(at, target, tick);
  }

  /** @type {(now: number, at: Point) => void} */
  #grab(now, at) {
    const { entities } = this.#client.mirror;
    if (now < this.#grabbedAt + GRAB_PAUSE || entities.get(this.#client.entity)?.fragments.bag.items.length >= BAG_SIZE) return;
    for (const { position, fragments } of entities.values()) {
      if (!position || !fragments.loot?.item.id || Math.hypot(position.x - at.x, position.y - at.y) > REACH - 1) continue;
      this.#client.send("grab");
      this.#grabbedAt = now;
      return;
    }
  }
}
