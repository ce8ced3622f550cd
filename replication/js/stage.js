import { towards } from "./layout.js";

/** @import { Entity } from "./entity.js" */
/** @import { Representation } from "./layout.js" */
/** @import { Mirror } from "./mirror.js" */

/** @typedef {"high" | "low" | "instanced" | "none"} Mode */
/**
 * A change of an entity's mode. One that enters comes from "none", and one that leaves goes to it.
 * @typedef {{entity: Entity<any>, from: Mode, to: Mode, promotion: boolean}} Transition
 */
/**
 * How and where to draw an entity.
 * @typedef {{mode: Mode, x: number, y: number, z: number, heading: number}} Figure
 */
/**
 * The instanced entities of one template. Transforms has X, Y, Z and heading for each.
 * @typedef {{entities: Entity<any>[], transforms: Float32Array}} Batch
 */

// How far past its level's distance, as a factor, an entity goes before it is demoted.
const HYSTERESIS = 1.1;
const DETAIL = { none: 0, instanced: 1, low: 2, high: 3 };
/** @type {Representation[]} */
const ALWAYS_INSTANCED = [{ distance: 0, mode: "instanced", rate: 0 }];

/**
 * Decides how to draw each entity of a mirror, by its template's representation and its distance
 * from a viewer. An entity whose template has no representation is instanced.
 */
export class Stage {
  #mirror;
  /** @type {Map<Entity<any>, Figure & {level: number, placed: number, pass: number}>} */
  #figures = new Map();
  /** @type {Map<string, Float32Array>} */
  #storage = new Map();
  #pass = 0;

  /** @param {Mirror<any, any>} mirror */
  constructor(mirror) {
    this.#mirror = mirror;
    /**
     * The instanced entities by template, as of the last update.
     * @type {Map<string, Batch>}
     */
    this.batches = new Map();
  }

  /**
   * The figure of each entity with a position, as of the last update.
   * @returns {ReadonlyMap<Entity<any>, Readonly<Figure>>}
   */
  get figures() {
    return this.#figures;
  }

  /**
   * Places the entities as they were at a tick, each no more often than its level's rate.
   * @param {{x: number, y: number}} viewer
   * @param {number} [tick]
   * @returns {Transition[]} The entities whose mode has changed.
   */
  update(viewer, tick = this.#mirror.tick) {
    const { schema, entities } = this.#mirror;
    const levelsOf = new Map(schema.templates.filter((t) => t.representation.length > 0).map((t) => [t.name, t.representation]));
    /** @type {Transition[]} */
    const transitions = [];
    /** @type {(entity: Entity<any>, figure: Figure, to: Mode) => void} */
    const setMode = (entity, figure, to) => {
      if (to !== figure.mode) transitions.push({ entity, from: figure.mode, to, promotion: DETAIL[to] > DETAIL[figure.mode] });
      figure.mode = to;
    };
    this.#pass++;
    for (const entity of entities.values()) {
      const position = entity.positionAt(tick);
      if (!position) continue;
      let figure = this.#figures.get(entity);
      if (!figure) this.#figures.set(entity, (figure = { mode: "none", x: 0, y: 0, z: 0, heading: 0, level: -2, placed: 0, pass: 0 }));
      const levels = levelsOf.get(entity.template) ?? ALWAYS_INSTANCED;
      const distance = Math.hypot(towards(schema, 0, viewer.x, position.x), towards(schema, 1, viewer.y, position.y));
      const current = figure.level;
      const level = levels.findIndex((l, i) => l.distance <= 0 || distance <= l.distance * (i === current ? HYSTERESIS : 1));
      const rate = levels[level]?.rate ?? 0;
      if (level !== current || rate === 0 || tick < figure.placed || (tick - figure.placed) * rate >= schema.tick_rate) {
        ({ x: figure.x, y: figure.y, z: figure.z } = position);
        figure.heading = entity.heading ?? figure.heading;
        figure.placed = tick;
      }
      figure.level = level;
      figure.pass = this.#pass;
      setMode(entity, figure, levels[level]?.mode ?? "none");
    }
    for (const [entity, figure] of this.#figures) {
      if (figure.pass === this.#pass) continue;
      setMode(entity, figure, "none");
      this.#figures.delete(entity);
    }
    this.#fillBatches();
    return transitions;
  }

  #fillBatches() {
    for (const batch of this.batches.values()) batch.entities.length = 0;
    for (const [entity, { mode }] of this.#figures) {
      if (mode !== "instanced") continue;
      let batch = this.batches.get(entity.template);
      if (!batch) this.batches.set(entity.template, (batch = { entities: [], transforms: new Float32Array(0) }));
      batch.entities.push(entity);
    }
    for (const [template, batch] of this.batches) {
      const length = 4 * batch.entities.length;
      let storage = this.#storage.get(template);
      if (!storage || storage.length < length) this.#storage.set(template, (storage = new Float32Array(2 * length)));
      let at = 0;
      for (const entity of batch.entities) {
        const { x, y, z, heading } = /** @type {Figure} */ (this.#figures.get(entity));
        storage[at++] = x;
        storage[at++] = y;
        storage[at++] = z;
        storage[at++] = heading;
      }
      batch.transforms = storage.subarray(0, length);
    }
  }
}
