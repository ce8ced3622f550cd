// Keeps values true to the types that "coordinator generate" wrote, when the world's schema has moved on.

import { unpack } from "./layout.js";

/** @import { Message, Schema, Type } from "./layout.js" */

/**
 * A type as it was when the code was generated. A field's default is JSON.
 * @typedef {{kind: string, fields?: {name: string, type: Shape, default?: string}[], elem?: Shape, len?: number}} Shape
 */
/** @typedef {Record<"fragments" | "events" | "globals" | "inputs", {name: string, type: Shape}[]>} Described */
/** @typedef {{inputs: Record<string, any>, event: {name: string, payload: any}, globals: Record<string, any>}} AnyMessages */
/**
 * The export "types" of generated code. Only the type checker sees typed.
 * @template F, M
 * @typedef {{described: any, typed?: {fragments: F, messages: M}}} Types
 */

/**
 * Returns what a kind is in JavaScript. A "decimal" is a 64-bit integer as a string.
 * @param {{kind: string}} type
 */
function formOf({ kind }) {
  if (kind === "int64" || kind === "uint64") return "decimal";
  if (/^(u?int|float)/.test(kind)) return "number";
  return kind === "list" ? "array" : kind;
}

/** @type {(shape: Shape, given?: string) => unknown} */
function defaultOf(shape, given) {
  if (given !== undefined) return JSON.parse(given);
  switch (formOf(shape)) {
    case "struct": return Object.fromEntries((shape.fields ?? []).map((field) => [field.name, defaultOf(field.type, field.default)]));
    case "array": return Array.from({ length: shape.kind === "list" ? 0 : shape.len ?? 0 }, () => defaultOf(/** @type {Shape} */ (shape.elem)));
    case "number": return 0;
    case "bool": return false;
    case "text": return "";
    default: return "0";
  }
}

/** @type {(type: Type, name: string) => NonNullable<Type["fields"]>[number] | undefined} */
const fieldOf = ({ fields = [] }, name) => fields.find((field) => field.name === name) ?? fields.find((field) => field.was === name);

/** @type {(size: number, read: NonNullable<Type["read"]>) => Type} */
const adapted = (size, read) => ({ kind: "adapted", packed_size: size, read });

/**
 * Returns a type that reads the world's bytes in the generated shape, or nothing if the two are different kinds of thing.
 * @type {(type: Type, shape: Shape) => Type | undefined}
 */
function adapt(type, shape) {
  const forms = `${formOf(type)} as ${formOf(shape)}`;
  switch (forms) {
    case "decimal as number": return adapted(type.packed_size, (view, at) => Number(unpack(type, view, at)));
    case "number as decimal": return adapted(type.packed_size, (view, at) => decimal(unpack(type, view, at)));
    case "array as array": {
      const elem = adapt(/** @type {Type} */ (type.elem), /** @type {Shape} */ (shape.elem));
      return elem && { ...type, elem };
    }
    case "struct as struct": {
      const fields = (shape.fields ?? []).map(({ name, type: wanted, default: given }) => {
        const field = fieldOf(type, name);
        return { name, packed_offset: field?.packed_offset ?? 0, type: (field && adapt(field.type, wanted)) ?? adapted(0, () => defaultOf(wanted, given)) };
      });
      return { ...type, fields };
    }
    default: return formOf(type) === formOf(shape) ? type : undefined;
  }
}

/** @param {number} value */
const decimal = (value) => (Number.isFinite(value) ? String(BigInt(Math.trunc(value))) : "0");

/**
 * Returns a schema whose fragments, events and globals unpack to their generated shapes.
 * @param {Schema} schema
 * @param {Described} [described]
 * @returns {Schema}
 */
export function readAs(schema, described) {
  if (!described) return schema;
  /** @type {<T extends Message>(messages: T[], known: Described["events"]) => T[]} */
  const each = (messages, known) => messages.map((message) => {
    const shape = known.find(({ name }) => name === message.name)?.type;
    if (!shape) return message;
    return { ...message, type: adapt(message.type, shape) ?? adapted(message.type.packed_size, () => defaultOf(shape)) };
  });
  return { ...schema, fragments: each(schema.fragments, described.fragments), events: each(schema.events, described.events), globals: each(schema.globals, described.globals) };
}

/**
 * Takes an input from its generated shape to the world's type. A field that neither has stays, for the node to refuse.
 * @param {string} name
 * @param {unknown} value
 * @param {Described | undefined} described
 * @param {Schema} schema
 */
export function fitInput(name, value, described, schema) {
  const shape = described?.inputs.find((input) => input.name === name)?.type;
  const type = schema.inputs.find((input) => input.name === name)?.type;
  return shape && type ? fit(value, shape, type) : value;
}

/** @type {(value: unknown, shape: Shape, type: Type) => unknown} */
function fit(value, shape, type) {
  if (Array.isArray(value)) {
    const [from, to] = [shape.elem, type.elem];
    if (!from || !to) return value;
    const added = type.kind === "array" && value.length === shape.len ? Math.max(0, (type.len ?? 0) - value.length) : 0;
    return [...value.map((item) => fit(item, from, to)), ...Array.from({ length: added }, () => leftOut(to))];
  }
  if (typeof value !== "object" || value === null || type.kind !== "struct") return value;
  return Object.fromEntries(Object.entries(value).flatMap(([name, item]) => {
    const known = shape.fields?.find((field) => field.name === name);
    const field = fieldOf(type, name);
    if (!known) return [[name, item]];
    return field ? [[field.name, fit(item, known.type, field.type)]] : [];
  }));
}

/**
 * Returns the JSON that leaves a value to the world's defaults.
 * @type {(type: Type) => unknown}
 */
function leftOut(type) {
  if (type.kind === "array") return Array.from({ length: type.len ?? 0 }, () => leftOut(/** @type {Type} */ (type.elem)));
  return type.kind === "struct" ? {} : defaultOf(type);
}
