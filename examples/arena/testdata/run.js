// The Go tests run this against a cluster whose shards move. It runs to and fro across a border until its input ends.
// Each step must be drawn at once, and never be corrected.

import assert from "node:assert/strict";

import { call, connect } from "../../../replication/js/index.js";

const { THRONG_ADDR: address = "" } = process.env;
const { token } = await call(address, "Admit", { key: "cat", data: btoa("red") });
const client = await connect({ addresses: [address], token });
const me = client.predict({ input: "walk", read: (entity) => entity.position, step: (at, /** @type {{x: number}} */ way) => ({ ...at, x: at.x + way.x }) });
let [x, way] = [180, 1];
client.on("frame", () => {
  if (client.pending < 32 && me.send({ x: way })) x += way;
  assert.deepEqual([me.drawn()?.x, me.corrections], [x, 0]);
  if (Math.abs(x - 200) === 20) way = Math.sign(200 - x);
});
client.on("close", (reason) => assert.ifError(reason));
process.stdin.on("end", () => client.close()).resume();
console.log("running");
