// The schema, and values in packed form.

/**
 * @typedef {object} Type
 * @property {string} kind
 * @property {number} packed_size
 * @property {{name: string, type: Type, packed_offset: number, was?: string}[]} [fields]
 * @property {Type} [elem]
 * @property {number} [len]
 * @property {(view: DataView, at: number) => unknown} [read] For the kind "adapted", which only the client makes.
 */
/** @typedef {{name: string, type: Type}} Message */
/** @typedef {{kind: "stepped" | "signed" | "unsigned" | "bytes", offset: number, size: number, step?: number}} Lane */
/** @typedef {{distance: number, mode: "high" | "low" | "instanced" | "none", rate: number}} Representation */
/**
 * What a client knows about a world.
 * @typedef {object} Schema
 * @property {number} format
 * @property {string} simulation
 * @property {number} tick_rate
 * @property {[number, number]} size
 * @property {boolean} wrap
 * @property {(Message & {lanes: Lane[]})[]} fragments
 * @property {Message[]} events
 * @property {Message[]} globals
 * @property {Message[]} inputs
 * @property {{name: string, representation: Representation[]}[]} templates
 */

export const FORMAT = 1;

const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

/**
 * Reads a packed value. Entities and 64-bit integers become decimal strings.
 * @param {Type} type
 * @param {DataView} view
 * @param {number} at
 * @returns {any}
 */
export function unpack(type, view, at) {
  switch (type.kind) {
    case "struct": {
      /** @type {Record<string, unknown>} */
      const value = {};
      for (const field of type.fields ?? []) put(value, field.name, unpack(field.type, view, at + field.packed_offset));
      return value;
    }
    case "float64": return view.getFloat64(at, true);
    case "float32": return view.getFloat32(at, true);
    case "bool": return view.getUint8(at) !== 0;
    case "int8": return view.getInt8(at);
    case "int16": return view.getInt16(at, true);
    case "int32": return view.getInt32(at, true);
    case "int64": return String(view.getBigInt64(at, true));
    case "uint8": return view.getUint8(at);
    case "uint16": return view.getUint16(at, true);
    case "uint32": return view.getUint32(at, true);
    case "uint64":
    case "entity": return String(view.getBigUint64(at, true));
    case "text": return utf8.decode(new Uint8Array(view.buffer, view.byteOffset + at + 2, used(type, view, at)));
    case "list": return items(type, view, at + 2, used(type, view, at));
    case "array": return items(type, view, at, type.len ?? 0);
    case "adapted": return type.read?.(view, at);
    default: return undefined; // a kind that a later version has added
  }
}

/** @type {(object: Record<string, unknown>, name: string, value: unknown) => void} */
function put(object, name, value) {
  // Assigning to this name would change the prototype.
  if (name === "__proto__") Object.defineProperty(object, name, { value, enumerable: true, writable: true, configurable: true });
  else object[name] = value;
}

/** @type {(type: Type, view: DataView, at: number) => number} */
const used = (type, view, at) => Math.min(view.getUint16(at, true), type.len ?? 0);

/** @type {(type: Type, view: DataView, at: number, length: number) => unknown[]} */
function items(type, view, at, length) {
  const elem = /** @type {Type} */ (type.elem);
  return Array.from({ length }, (_, i) => unpack(elem, view, at + i * elem.packed_size));
}

/**
 * Reads a packed value whose trailing zero bytes were left off.
 * @param {Type} type
 * @param {Uint8Array} trimmed
 */
export function unpackTrimmed(type, trimmed) {
  const bytes = new Uint8Array(type.packed_size);
  bytes.set(trimmed);
  return unpack(type, new DataView(bytes.buffer), 0);
}

/**
 * Returns the shortest way from one coordinate to another.
 * @param {Schema} schema
 * @param {0 | 1} axis
 * @param {number} from
 * @param {number} to
 */
export function towards(schema, axis, from, to) {
  const size = schema.size[axis];
  return schema.wrap ? to - from - size * Math.round((to - from) / size) : to - from;
}
