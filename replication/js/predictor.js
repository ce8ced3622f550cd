import { towards } from "./layout.js";

/** @import { Client } from "./client.js" */
/** @import { Entity, Position } from "./entity.js" */

/**
 * How one of a player's inputs changes a state of the player's own entity.
 * @template S The state: plain data.
 * @template I The input's value.
 * @template [F=Record<string, any>] The world's fragments, by name.
 * @typedef {object} Prediction
 * @property {string} input The name of the player input.
 * @property {(entity: Entity<F>) => S | undefined} read Takes the state from the player's entity, if that has one.
 * @property {(state: S, input: I) => S} step Does what the simulation does for one input. It is called many times for each, so it must have no other effect.
 * @property {(state: S) => {x: number, y: number, z?: number}} [position] Where a state is. Corrections are measured and smoothed in that. By default the state has x and y itself.
 * @property {number} [smoothing] How long a correction takes to fade from the drawn position, in milliseconds. 100 by default.
 * @property {number} [snap] The distance beyond which a correction is drawn at once, as for a teleport. No limit by default.
 * @property {number} [tolerance] The distance up to which a difference is no correction. A millionth by default.
 */

const NO_OFFSET = Object.freeze({ x: 0, y: 0, z: 0 });

/**
 * Shows a player's own inputs before the world has applied them. At each frame it takes the
 * entity's state, and replays the inputs that the frame does not cover.
 * @template S
 * @template I
 */
export class Predictor {
  #client;
  #rules;
  /** @type {{sequence: number, value: I}[]} */
  #inputs = [];
  /** @type {S | undefined} */
  #state;
  /** The entity that the state is of. */
  #entity = "";
  #corrections = 0;
  /** @type {Position} From the state's position to the drawn one, as of drawnAt. It fades within the time left. */
  #offset = NO_OFFSET;
  #left = 0;
  #drawnAt = -Infinity;

  /**
   * Only Client.predict makes predictors.
   * @param {Client<any, any>} client
   * @param {Prediction<S, I, any>} prediction
   */
  constructor(client, { input, read, step, position = (state) => /** @type {any} */ (state), smoothing = 100, snap = Infinity, tolerance = 1e-6 }) {
    for (const [name, value] of Object.entries({ read, step, position })) {
      if (typeof value !== "function") throw new TypeError(`a prediction needs the function ${name}`);
    }
    for (const [name, value] of Object.entries({ smoothing, snap, tolerance })) {
      if (!(value >= 0)) throw new RangeError(`a prediction's ${name} is ${value}`);
    }
    this.#client = client;
    this.#rules = { input, read, step, position, smoothing, snap, tolerance };
    this.#replay();
    this.#place(); // It throws now if the state has no position.
  }

  /** The state after all inputs so far, or undefined while the mirror has none to start from. */
  get state() {
    return this.#state;
  }

  /** How many frames have put the position elsewhere than predicted. */
  get corrections() {
    return this.#corrections;
  }

  /**
   * Sends the input as Client.send does, and applies it to the state.
   * @param {I} value
   * @param {number} [seenTick] The tick that the player was drawing. It may have a fraction.
   * @returns {number} Its sequence; or 0, and nothing has changed, while MAX_PENDING inputs are pending.
   */
  send(value, seenTick) {
    const copy = structuredClone(value);
    const sequence = this.#client.send(this.#rules.input, copy, seenTick);
    if (sequence === 0) return 0;
    this.#inputs.push({ sequence, value: copy });
    if (this.#state !== undefined) this.#state = this.#rules.step(this.#state, copy);
    return sequence;
  }

  /**
   * Returns where to draw the player: at the state's position, plus what is left of the corrections.
   * @param {number} [now] In milliseconds.
   * @returns {Position | undefined}
   */
  drawn(now = performance.now()) {
    if (now > this.#drawnAt) {
      const left = Math.max(this.#left - (now - this.#drawnAt), 0);
      const share = left > 0 ? left / this.#left : 0;
      this.#offset = { x: this.#offset.x * share, y: this.#offset.y * share, z: this.#offset.z * share };
      this.#left = left;
      this.#drawnAt = now;
    }
    const at = this.#place();
    if (!at) return undefined;
    const { wrap, size } = this.#client.mirror.schema;
    /** @type {(value: number, axis: 0 | 1) => number} */
    const fold = (value, axis) => (wrap ? value - size[axis] * Math.floor(value / size[axis]) : value);
    return { x: fold(at.x + this.#offset.x, 0), y: fold(at.y + this.#offset.y, 1), z: at.z + this.#offset.z };
  }

  /**
   * Follows a frame. The client calls it.
   * @param {{sequence: number}[]} pending The inputs that are neither applied nor refused.
   */
  reconcile(pending) {
    this.#inputs = this.#inputs.filter((input) => pending.some(({ sequence }) => sequence === input.sequence));
    const entity = this.#entity;
    const before = this.#place();
    this.#replay();
    const after = this.#place();
    if (!before || !after || entity !== this.#entity) {
      this.#offset = NO_OFFSET;
      return;
    }
    const { schema } = this.#client.mirror;
    const { smoothing, snap, tolerance } = this.#rules;
    const miss = { x: towards(schema, 0, after.x, before.x), y: towards(schema, 1, after.y, before.y), z: before.z - after.z };
    const distance = Math.hypot(miss.x, miss.y, miss.z);
    if (distance <= tolerance) return;
    this.#corrections++;
    const smooth = smoothing > 0 && distance <= snap && Number.isFinite(distance);
    this.#offset = smooth ? { x: this.#offset.x + miss.x, y: this.#offset.y + miss.y, z: this.#offset.z + miss.z } : NO_OFFSET;
    this.#left = smoothing;
  }

  /** Works the state out from the mirror. */
  #replay() {
    const { read, step } = this.#rules;
    this.#entity = this.#client.entity;
    const entity = this.#client.mirror.entities.get(this.#entity);
    // The copy keeps a step that changes its state in place from changing the mirror.
    const state = entity && structuredClone(read(entity));
    this.#state = state === undefined ? undefined : this.#inputs.reduce((/** @type {S} */ s, { value }) => step(s, value), state);
  }

  /** @returns {Position | undefined} */
  #place() {
    if (this.#state === undefined) return undefined;
    const { x, y, z = 0 } = this.#rules.position(this.#state);
    if (typeof x !== "number" || typeof y !== "number") throw new TypeError("the predicted state has no x and y: give the prediction a function position");
    return { x, y, z };
  }
}
