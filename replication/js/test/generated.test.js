// The changes of schema that the Go package integration/clients does not make.

import assert from "node:assert/strict";
import { it } from "node:test";

import { fitInput, readAs } from "../generated.js";
import { unpackTrimmed } from "../layout.js";

const byte = { kind: "uint8", packed_size: 1 };
const point = { kind: "struct", packed_size: 1, fields: [{ name: "x", type: byte, packed_offset: 0 }] };
const now = {
  kind: "struct", packed_size: 4,
  fields: [
    { name: "title", type: byte, packed_offset: 0 },
    { name: "gold", type: byte, packed_offset: 1 },
    { name: "path", type: { kind: "array", len: 2, elem: point, packed_size: 2 }, packed_offset: 2 },
  ],
};
const then = {
  kind: "struct",
  fields: [
    { name: "title", type: { kind: "text" }, default: '"none"' },
    { name: "gold", type: { kind: "uint64" } },
    { name: "path", type: { kind: "array", len: 1, elem: point } },
    { name: "home", type: { kind: "array", len: 1, elem: point } },
  ],
};
const schema = /** @type {any} */ ({ fragments: [], globals: [], events: [{ name: "e", type: now }], inputs: [{ name: "i", type: now }] });
const described = { fragments: [], globals: [], events: [{ name: "e", type: then }], inputs: [{ name: "i", type: then }] };

it("reads each field as the kind of thing that it was", () => {
  const value = unpackTrimmed(readAs(schema, described).events[0].type, Uint8Array.of(1, 2, 3, 4));
  assert.deepEqual(value, { title: "none", gold: "2", path: [{ x: 3 }, { x: 4 }], home: [{ x: 0 }] });
});

it("drops the fields of an input that are gone, but not one that never was", () => {
  assert.deepEqual(fitInput("i", { path: [{ x: 1 }], home: [{ x: 2 }], typo: 3 }, described, schema), { path: [{ x: 1 }, {}], typo: 3 });
});
