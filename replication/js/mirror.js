import { Entity } from "./entity.js";
import { BitReader, malformed, parseFrame } from "./frame.js";
import { readAs } from "./generated.js";
import { FORMAT, unpackTrimmed } from "./layout.js";
import { newShape, Track } from "./track.js";

/** @import { Described } from "./generated.js" */
/** @import { Schema } from "./layout.js" */
/** @import { Shape } from "./track.js" */

/**
 * Something that happened in the world.
 * @typedef {object} WorldEvent
 * @property {string} name
 * @property {number} tick
 * @property {string} entity Empty if it has none.
 * @property {number[]} position X, Y and Z, or empty.
 * @property {any} payload
 */

/**
 * What one frame changed.
 * @template [F=Record<string, any>]
 * @typedef {object} Frame
 * @property {number} tick
 * @property {number} history
 * @property {boolean} full The node sent the whole view. The lists still hold only what differs from the frame before.
 * @property {Entity<F>[]} left If the history has changed, an ID may be here and in entered.
 * @property {Entity<F>[]} entered
 * @property {Entity<F>[]} updated
 * @property {WorldEvent[]} events
 * @property {string[]} globals The names of those that the frame set.
 * @property {boolean} eventsMissed Events before this frame may have been lost.
 * @property {boolean} truncated The selection's maxEntities has kept some entity out.
 * @property {number} revision Which selection it shows, counting from 0 on each connection.
 * @property {number} applied The sequence of the player's last input whose effect is in this state.
 * @property {number} size In bytes.
 */

/**
 * @template F
 * @typedef {{entity: Entity<F>, track: Track}} Entry
 */

// How long a budget is taken to hold an update back. The true time is not known.
const BUDGET_SECONDS = 1;

const WAKE = 0;
const LEAVE = 1;
const DESTROY = 2;
const REWRITE = 3;
const ENTER = 4;

/**
 * A copy of a subscriber's view at one tick.
 * @template [F=Record<string, any>] The world's fragments, by name.
 * @template [G=Record<string, any>] Its globals.
 */
export class Mirror {
  /** @type {Entry<F>[]} */
  #list = [];
  /** @type {Map<string, Shape>} */
  #shapes = new Map();
  #started = false;
  #described;

  /**
   * @param {string} schema The one in a stream's welcome.
   * @param {{described: Described}} [types] Generated types. Values keep to them under a later schema.
   */
  constructor(schema, types) {
    this.#described = types?.described;
    /** @type {Schema} */
    this.schema = readAs(parseSchema(schema), this.#described);
    this.tick = 0;
    this.history = 0;
    /**
     * The entities in view, by ID.
     * @type {Map<string, Entity<F>>}
     */
    this.entities = new Map();
    /**
     * The replicated globals, by name.
     * @type {Partial<G>}
     */
    this.globals = {};
    /**
     * The selection that the frames show. A client sets it for its own. Bands and a budget hold
     * updates back, which Entity.positionAt must not take for a rest.
     * @type {{bands?: {every: number}[], budget?: number}}
     */
    this.selection = {};
  }

  /**
   * Prepares for another world. The next frame must be full, and reports that all entities so far have left.
   * @param {string} schema
   */
  restart(schema) {
    this.schema = readAs(parseSchema(schema), this.#described);
    this.globals = {};
    this.#shapes.clear();
    this.#started = false;
  }

  /**
   * Decodes a CompactFrame into the mirror. A client does this for its own. After an error the mirror is of no more use.
   * @param {Uint8Array | Uint8Array[]} message Or all of its parts.
   * @returns {Frame<F>}
   */
  apply(message) {
    const parts = Array.isArray(message) ? message : [message];
    const { tick, full, history, eventsMissed, truncated, revision, applied, ...wire } = parseFrame(parts);
    const afresh = !this.#started || (full && history !== this.history);
    if (afresh && !full) throw new Error("the first frame is not full");
    if (!afresh && tick < this.tick) throw new Error(`the frame of tick ${tick} comes after tick ${this.tick}`);
    if (full) this.history = history;

    /** @type {Frame<F>} */
    const frame = {
      tick, history: this.history, full, eventsMissed, truncated, revision, applied, size: parts.reduce((size, part) => size + part.length, 0),
      left: [], entered: [], updated: [], events: [], globals: [],
    };
    /** @type {Map<string, Entry<F>>} */
    const before = new Map();
    if (full) {
      for (const entry of this.#list) {
        if (afresh) frame.left.push(entry.entity);
        else before.set(entry.entity.id, entry);
      }
      this.#list = [];
      this.entities.clear();
    }
    this.#readEntities(new BitReader(wire.entities), frame, before);
    for (const { entity } of before.values()) frame.left.push(entity);
    for (const entity of frame.entered) entity.record(tick, tick);
    const { bands, budget } = this.selection;
    const hold = Math.max(budget ? BUDGET_SECONDS * this.schema.tick_rate : 0, ...(bands ?? []).map(({ every }) => every - 1));
    for (const entity of frame.updated) entity.record(tick, this.tick, hold);

    for (const { type, payload, ...event } of wire.events) {
      const known = this.schema.events[type];
      if (!known) throw malformed();
      frame.events.push({ name: known.name, ...event, payload: unpackTrimmed(known.type, payload) });
    }
    for (const { index, payload } of wire.globals) {
      const known = this.schema.globals[index];
      if (!known) throw malformed();
      /** @type {Record<string, unknown>} */ (this.globals)[known.name] = unpackTrimmed(known.type, payload);
      frame.globals.push(known.name);
    }
    this.tick = tick;
    this.#started = true;
    return frame;
  }

  /** @type {(reader: BitReader, frame: Frame<F>, before: Map<string, Entry<F>>) => void} */
  #readEntities(reader, frame, before) {
    const known = this.#list.length;
    /** @type {Set<Entry<F>>} */
    const gone = new Set();
    for (let next = 0; !reader.done; ) {
      const code = reader.unsigned();
      const special = code % 2 === 1;
      const op = special ? reader.unsigned() : WAKE;
      if (op === ENTER) {
        this.#enter(reader, frame, before);
        continue;
      }
      next += Math.floor(code / 2) + 1;
      if (next > known) throw malformed();
      const entry = this.#list[next - 1];
      if (op === WAKE) {
        this.#update(entry, reader, frame, special);
      } else if (op === REWRITE) {
        entry.track = this.#define(entry.entity, entry.track, reader, frame);
      } else if (op === LEAVE || op === DESTROY) {
        entry.entity.destroyed = op === DESTROY;
        this.entities.delete(entry.entity.id);
        frame.left.push(entry.entity);
        gone.add(entry);
      } else {
        throw malformed();
      }
    }
    if (gone.size > 0) this.#list = this.#list.filter((entry) => !gone.has(entry));
  }

  /** @type {(reader: BitReader, frame: Frame<F>, before: Map<string, Entry<F>>) => void} */
  #enter(reader, frame, before) {
    const id = String((BigInt(reader.bits(32)) << 32n) | BigInt(reader.bits(32)));
    if (this.entities.has(id)) throw malformed();
    const old = before.get(id);
    before.delete(id);
    /** @type {Entity<F>} */
    const entity = old?.entity ?? new Entity(id, this.schema);
    this.entities.set(id, entity);
    this.#list.push({ entity, track: this.#define(entity, old?.track, reader, frame) });
  }

  /** @type {(entity: Entity<F>, old: Track | undefined, reader: BitReader, frame: Frame<F>) => Track} */
  #define(entity, old, reader, frame) {
    const exact = reader.bit() === 1;
    const index = reader.unsigned();
    if (index > this.schema.templates.length) throw malformed();
    const template = index === 0 ? "" : this.schema.templates[index - 1].name;
    const track = new Track(this.#readShape(reader, exact), reader, frame.tick);
    const { parts } = track.shape;

    const fragments = /** @type {Record<string, unknown>} */ (entity.fragments);
    const changed = parts.filter((part) => !old || !track.matches(part, old));
    entity.changed = changed.map(({ name }) => name);
    entity.removed = Object.keys(fragments).filter((name) => !parts.some((part) => part.name === name));
    for (const part of changed) fragments[part.name] = track.value(part);
    for (const name of entity.removed) delete fragments[name];

    if (!old) frame.entered.push(entity);
    else if (changed.length + entity.removed.length > 0 || template !== entity.template) frame.updated.push(entity);
    entity.template = template;
    return track;
  }

  /** @type {(reader: BitReader, exact: boolean) => Shape} */
  #readShape(reader, exact) {
    const fragments = [];
    for (let count = reader.unsigned(), next = 0; count > 0; count--) {
      next += reader.unsigned();
      if (next >= this.schema.fragments.length) throw malformed();
      fragments.push(next++);
    }
    const key = `${exact} ${fragments}`;
    const shape = this.#shapes.get(key) ?? newShape(this.schema, fragments, exact);
    this.#shapes.set(key, shape);
    return shape;
  }

  /** @type {(entry: Entry<F>, reader: BitReader, frame: Frame<F>, wake: boolean) => void} */
  #update({ entity, track }, reader, frame, wake) {
    const fragments = /** @type {Record<string, unknown>} */ (entity.fragments);
    entity.changed = [];
    if (entity.removed.length > 0) entity.removed = [];
    track.update(reader, frame.tick, wake, (part) => {
      fragments[part.name] = track.value(part);
      entity.changed.push(part.name);
    });
    frame.updated.push(entity);
  }
}

/** @type {(text: string) => Schema} */
function parseSchema(text) {
  const schema = JSON.parse(text);
  if (schema.format !== FORMAT) throw new Error(`the node sends frames of format ${schema.format}, and this client reads format ${FORMAT}`);
  return schema;
}
