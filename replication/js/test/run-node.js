// The Go tests run this against a node with the test game.

import assert from "node:assert/strict";

import { expected, play } from "./play.js";

setTimeout(() => assert.fail("timed out"), 80_000).unref();
const { THRONG_ADDR: address = "", THRONG_TOKEN: token = "" } = process.env;
assert.deepEqual(await play({ module: "../index.js", address, token }), expected);
