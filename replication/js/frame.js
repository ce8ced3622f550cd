// Reads the protobuf message CompactFrame, and the stream of bits in it.

export const malformed = () => new Error("malformed frame");

const NO_BYTES = /** @type {Uint8Array} */ (new Uint8Array(0));

/**
 * Calls visit for each field of a protobuf message, with a varint's value or any other field's bytes.
 * @param {Uint8Array} bytes
 * @param {(field: number, value: number, bytes: Uint8Array) => void} visit
 */
function fields(bytes, visit) {
  let at = 0;
  const varint = () => {
    for (let value = 0, scale = 1; at < bytes.length; scale *= 128) {
      const byte = bytes[at++];
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    throw malformed();
  };
  while (at < bytes.length) {
    const tag = varint();
    const wireType = tag & 7;
    if (wireType === 0) {
      visit(tag >>> 3, varint(), NO_BYTES);
      continue;
    }
    const length = wireType === 2 ? varint() : wireType === 1 ? 8 : wireType === 5 ? 4 : Infinity;
    if (!(length <= bytes.length - at)) throw malformed();
    visit(tag >>> 3, 0, bytes.subarray(at, (at += length)));
  }
}

/** @param {Uint8Array} bytes */
const viewOf = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** @param {Uint8Array} message */
function parseEvent(message) {
  const event = { type: 0, tick: 0, entity: "", position: /** @type {number[]} */ ([]), payload: NO_BYTES };
  fields(message, (field, value, bytes) => {
    if (field === 1) event.type = value;
    else if (field === 2) event.tick = value;
    else if (field === 3) event.entity = String(viewOf(bytes).getBigUint64(0, true));
    else if (field === 4) for (let at = 0; at < bytes.length; at += 8) event.position.push(viewOf(bytes).getFloat64(at, true));
    else if (field === 5) event.payload = bytes;
  });
  return event;
}

/** @param {Uint8Array} message */
function parseGlobal(message) {
  const global = { index: 0, payload: NO_BYTES };
  fields(message, (field, value, bytes) => {
    if (field === 1) global.index = value;
    else if (field === 2) global.payload = bytes;
  });
  return global;
}

/**
 * Reports whether a message is a part of a frame that another follows.
 * @param {Uint8Array} message
 */
export function continues(message) {
  let more = false;
  fields(message, (field, value) => {
    if (field === 11) more = value !== 0;
  });
  return more;
}

/**
 * Reads a CompactFrame from its parts.
 * @param {Uint8Array[]} messages
 */
export function parseFrame(messages) {
  const parts = messages.map(parsePart);
  const [frame] = parts;
  if (parts.length > 1) {
    const entities = new Uint8Array(parts.reduce((size, part) => size + part.entities.length, 0));
    let at = 0;
    for (const part of parts) {
      entities.set(part.entities, at);
      at += part.entities.length;
    }
    frame.entities = entities;
  }
  return frame;
}

/**
 * Reads one message, and skips the fields that it does not know.
 * @param {Uint8Array} message
 */
function parsePart(message) {
  const frame = {
    tick: 0, entities: NO_BYTES, full: false, history: 0, eventsMissed: false, truncated: false, revision: 0, applied: 0,
    events: /** @type {ReturnType<typeof parseEvent>[]} */ ([]),
    globals: /** @type {ReturnType<typeof parseGlobal>[]} */ ([]),
  };
  fields(message, (field, value, bytes) => {
    switch (field) {
      case 1: frame.tick = value; break;
      case 2: frame.entities = bytes; break;
      case 3: frame.full = value !== 0; break;
      case 4: frame.history = value; break;
      case 5: frame.events.push(parseEvent(bytes)); break;
      case 6: frame.globals.push(parseGlobal(bytes)); break;
      case 7: frame.eventsMissed = value !== 0; break;
      case 8: frame.truncated = value !== 0; break;
      case 9: frame.revision = value; break;
      case 10: frame.applied = value; break;
    }
  });
  return frame;
}

const MAX_CODE_ZEROS = 48;

/** Reads bits, the most significant first. */
export class BitReader {
  #bytes;
  #at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.#bytes = bytes;
  }

  /** Whether only padding is left. */
  get done() {
    const left = this.#bytes.length * 8 - this.#at;
    return left === 0 || (left < 8 && (this.#bytes[this.#bytes.length - 1] & ((1 << left) - 1)) === 0);
  }

  bit() {
    const index = Math.floor(this.#at / 8);
    if (index >= this.#bytes.length) throw malformed();
    return (this.#bytes[index] >> (7 - (this.#at++ & 7))) & 1;
  }

  /** @param {number} count At most 53. */
  bits(count) {
    let value = 0;
    while (count-- > 0) value = value * 2 + this.bit();
    return value;
  }

  /** Reads an Exp-Golomb code. */
  unsigned() {
    let zeros = 0;
    while (this.bit() === 0) if (++zeros > MAX_CODE_ZEROS) throw malformed();
    return zeros === 0 ? 0 : 2 ** zeros - 1 + this.bits(zeros);
  }

  signed() {
    const value = this.unsigned();
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
  }
}
