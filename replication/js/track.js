// Decodes the lanes of one entity, as docs/wire.md defines them.

import { malformed } from "./frame.js";
import { unpack } from "./layout.js";

/** @import { BitReader } from "./frame.js" */
/** @import { Lane, Schema, Type } from "./layout.js" */

const MAX_SPEED = 2 ** 30;
const MAX_SPAN = 1024;
const MAX_INLINE = 8;

/** @typedef {{name: string, type: Type, offset: number, first: number, end: number}} Part */
/** @typedef {{parts: Part[], lanes: Lane[], size: number, lone: boolean}} Shape */

/**
 * Lays a list of fragments out one after another.
 * @param {Schema} schema
 * @param {number[]} fragments
 * @param {boolean} exact
 * @returns {Shape}
 */
export function newShape(schema, fragments, exact) {
  /** @type {Shape} */
  const shape = { parts: [], lanes: [], size: 0, lone: false };
  for (const index of fragments) {
    const { name, type, lanes } = schema.fragments[index];
    const first = shape.lanes.length;
    for (const { kind, offset, size, step = 0 } of lanes) {
      shape.lanes.push({ kind: exact && kind === "stepped" ? "bytes" : kind, offset: shape.size + offset, size, step });
    }
    shape.parts.push({ name, type, offset: shape.size, first, end: shape.lanes.length });
    shape.size += type.packed_size;
  }
  shape.lone = shape.parts.filter((part) => part.end > part.first).length === 1;
  return shape;
}

/** What both ends remember about one entity. */
export class Track {
  /**
   * Reads the values of an entity's definition.
   * @param {Shape} shape
   * @param {BitReader} reader
   * @param {number} tick
   */
  constructor(shape, reader, tick) {
    this.shape = shape;
    this.tick = tick;
    this.span = 1;
    this.view = new DataView(new ArrayBuffer(shape.size));
    this.lanes = shape.lanes.map((lane) => {
      const state = { value: 0, speed: 0, live: false };
      if (lane.kind === "bytes") this.#readBytes(lane, reader);
      else this.#store(lane, (state.value = reader.signed()));
      return state;
    });
  }

  /**
   * Reads an update, and calls changed for each fragment in it.
   * @param {BitReader} reader
   * @param {number} tick
   * @param {boolean} wake
   * @param {(part: Part) => void} changed
   */
  update(reader, tick, wake, changed) {
    const span = Math.min(Math.max(tick - this.tick, 1), MAX_SPAN);
    for (const part of this.shape.parts) {
      if (part.first === part.end || (!this.shape.lone && !reader.bit())) continue;
      for (let i = part.first; i < part.end; i++) {
        if (wake || this.lanes[i].live) this.#updateLane(i, reader, span);
      }
      changed(part);
    }
    this.tick = tick;
    this.span = span;
  }

  /** @param {Part} part */
  value(part) {
    return unpack(part.type, this.view, part.offset);
  }

  /**
   * Reports whether another track has a fragment with the same bytes.
   * @param {Part} part
   * @param {Track} other
   */
  matches(part, other) {
    const twin = other.shape.parts.find(({ name }) => name === part.name);
    if (!twin) return false;
    for (let i = 0; i < part.type.packed_size; i++) {
      if (this.view.getUint8(part.offset + i) !== other.view.getUint8(twin.offset + i)) return false;
    }
    return true;
  }

  /** @type {(index: number, reader: BitReader, span: number) => void} */
  #updateLane(index, reader, span) {
    const lane = this.shape.lanes[index];
    const state = this.lanes[index];
    if (lane.kind === "bytes") {
      if (!reader.bit()) return;
      this.#readBytes(lane, reader);
      state.live = true;
      return;
    }
    let change = reader.signed();
    if (lane.kind === "stepped") change += Math.trunc((state.speed * span) / this.span);
    state.value += change;
    state.live ||= change !== 0;
    state.speed = Math.abs(change) < MAX_SPEED ? change : 0;
    this.#store(lane, state.value);
  }

  /** @type {(lane: Lane, reader: BitReader) => void} */
  #readBytes(lane, reader) {
    const length = lane.size > MAX_INLINE ? reader.unsigned() : lane.size;
    if (length > lane.size) throw malformed();
    for (let i = 0; i < lane.size; i++) this.view.setUint8(lane.offset + i, i < length ? reader.bits(8) : 0);
  }

  /** @type {(lane: Lane, value: number) => void} */
  #store({ kind, offset, size, step = 0 }, value) {
    if (kind !== "stepped") for (let i = 0; i < size; i++) this.view.setUint8(offset + i, value >> (8 * i));
    else if (size === 8) this.view.setFloat64(offset, value * step, true);
    else this.view.setFloat32(offset, value * step, true);
  }
}
