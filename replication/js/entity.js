import { towards } from "./layout.js";

/** @import { Schema } from "./layout.js" */

/** @typedef {{x: number, y: number, z: number}} Position */

const TRAIL_LENGTH = 8;

/**
 * An entity in a mirror. Once it has left, it keeps its last values.
 * @template [F=Record<string, any>] The world's fragments, by name.
 */
export class Entity {
  #schema;
  /** @type {{tick: number, position: Position}[]} */
  #trail = [];

  /**
   * Only a mirror makes entities.
   * @param {string} id
   * @param {Schema} schema
   */
  constructor(id, schema) {
    this.#schema = schema;
    /** The entity's handle, in decimal. It is the same on every shard and for every subscriber. */
    this.id = id;
    /** The name of its template, or "". */
    this.template = "";
    /**
     * The fragments that the subscriber sees. A tag is an empty object. An update replaces a fragment's object.
     * @type {Partial<F>}
     */
    this.fragments = {};
    /**
     * The fragments that its last update changed or added.
     * @type {string[]}
     */
    this.changed = [];
    /**
     * The fragments that its last update took away.
     * @type {string[]}
     */
    this.removed = [];
    /** Whether it left because it no longer exists. */
    this.destroyed = false;
    /**
     * Free for the program's use, as for the object that draws the entity.
     * @type {any}
     */
    this.data = undefined;
  }

  /** @returns {Position | undefined} */
  get position() {
    return /** @type {{position?: Position}} */ (this.fragments).position;
  }

  /**
   * The heading in radians from the X axis: that of the fragment "orientation", or else the way that the entity last moved.
   * @returns {number | undefined}
   */
  get heading() {
    const { orientation } = /** @type {{orientation?: {x?: number, y?: number}}} */ (this.fragments);
    if (orientation?.x !== undefined && orientation.y !== undefined) return Math.atan2(orientation.y, orientation.x);
    if (this.#trail.length < 2) return undefined;
    const [{ position: from }, { position: to }] = this.#trail.slice(-2);
    const dx = towards(this.#schema, 0, from.x, to.x);
    const dy = towards(this.#schema, 1, from.y, to.y);
    return dx === 0 && dy === 0 ? undefined : Math.atan2(dy, dx);
  }

  /**
   * Returns where the entity was at a time between its last few updates. It goes the short way
   * round a wrapping world, and never guesses past the last update.
   * @param {number} tick May have a fraction.
   * @returns {Position | undefined}
   */
  positionAt(tick) {
    const trail = this.#trail;
    let i = trail.length - 1;
    while (i >= 0 && trail[i].tick > tick) i--;
    if (i < 0 || i === trail.length - 1) return trail[Math.max(i, 0)]?.position;
    const from = trail[i].position;
    const to = trail[i + 1].position;
    const share = (tick - trail[i].tick) / (trail[i + 1].tick - trail[i].tick);
    return { x: this.#between(0, from.x, to.x, share), y: this.#between(1, from.y, to.y, share), z: from.z + share * (to.z - from.z) };
  }

  /** @type {(axis: 0 | 1, from: number, to: number, share: number) => number} */
  #between(axis, from, to, share) {
    const value = from + share * towards(this.#schema, axis, from, to);
    const size = this.#schema.size[axis];
    return this.#schema.wrap ? value - size * Math.floor(value / size) : value;
  }

  /**
   * Notes the position at a tick. The mirror calls it.
   * @param {number} tick
   * @param {number} previous The tick of the frame before.
   * @param {number} [hold] For how many ticks after an update the node may leave the next one out of its frames.
   */
  record(tick, previous, hold = 0) {
    const trail = this.#trail;
    const { position } = this;
    const last = trail.at(-1);
    if (!position) {
      trail.length = 0;
      return;
    }
    // The frame before would have shown a move, so the entity was at rest until then.
    if (last && previous - last.tick > hold) trail.push({ tick: previous, position: last.position });
    trail.push({ tick, position });
    while (trail.length > TRAIL_LENGTH) trail.shift();
  }
}
