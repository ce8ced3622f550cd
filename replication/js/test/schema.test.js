// The Go tests run this against a node with the test game and its input "dash", and with an operator's token.

import assert from "node:assert/strict";
import { it } from "node:test";

import { call, connect } from "../index.js";

const { THRONG_ADDR: address = "", THRONG_TOKEN: token = "" } = process.env;

it("applies each pending input once under a new schema, or has it refused", { timeout: 80_000 }, async (t) => {
  const admitted = await call(address, "Admit", { key: "ann" }, { token });
  const client = await connect({ addresses: [address], token: admitted.token, signal: t.signal });
  /** @type {unknown[]} */
  const refused = [];
  let [moves, dash, last] = [0, 0, 0];
  const move = () => {
    const sequence = client.send("move", { dx: 0.1 });
    if (sequence) moves++;
    return sequence;
  };
  client.on("refusal", ({ sequence }) => refused.push(sequence));
  // No connection carries these before the new schema has come.
  client.on("disconnect", () => {
    if (last) return;
    move();
    dash = client.send("dash", { dx: 5 });
    last = move();
  });
  const settled = new Promise((resolve, reject) => {
    client.on("close", reject);
    client.on("frame", (frame) => {
      while (!last && client.pending < 8) move();
      if (last && frame.applied === last) resolve(undefined);
    });
  });
  await call(address, "throng.v1.OperatorService/ReviseScenario", { set: ["params.dash=false"] }, { token });
  await settled;

  assert.deepEqual(client.mirror.schema.inputs.map(({ name }) => name), ["move", "score"]);
  assert.deepEqual(refused, [dash]);
  assert.deepEqual([client.mirror.entities.get(client.entity)?.fragments.walk.steps, client.pending], [moves, 0]);
});
