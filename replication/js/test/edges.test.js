// The Go tests run this against a node with the test game, an address that hangs up, and a proxy that loses replies.

import assert from "node:assert/strict";
import { describe, it } from "node:test";

import { call, connect } from "../index.js";

/** @import { Client, Frame } from "../index.js" */

const { THRONG_ADDR: address = "", THRONG_TOKEN: token = "", DEAD_ADDR: dead = "", LOSSY_ADDR: lossy = "" } = process.env;

/** @type {(client: Client, holds: (frame: Frame) => boolean) => Promise<void>} */
const until = (client, holds) => new Promise((resolve, reject) => {
  client.on("frame", (frame) => holds(frame) && resolve());
  client.on("close", reject);
});
const steps = (/** @type {Client} */ client) => client.mirror.entities.get(client.entity)?.fragments.walk.steps;

describe("a client", { concurrency: true, timeout: 80_000 }, () => {
  it("applies each input once while its token comes from admitting again", async (t) => {
    const client = await connect({
      addresses: [address], signal: t.signal,
      token: async () => (await call(address, "Admit", { key: "again", tokenSeconds: 1 }, { token })).token,
    });
    let [sent, reconnections, torn] = [0, 0, false];
    client.on("reconnect", () => reconnections++);
    await until(client, (frame) => {
      while (sent < 200 && client.send("move", { dx: 1 })) sent++;
      torn ||= steps(client) !== frame.applied;
      return frame.applied === 200;
    });
    assert.deepEqual([steps(client), torn, reconnections > 0], [200, false, true]);
  });

  it("refuses what a node could not read, and plays on", async (t) => {
    const admitted = await call(address, "Admit", { key: "chatty" }, { token });
    const client = await connect({ addresses: [address], token: admitted.token, signal: t.signal });
    /** @type {string[]} */
    const heard = [];
    client.on("refusal", ({ sequence, message }) => heard.push(`${sequence} ${message}`));
    client.on("disconnect", () => heard.push("disconnected"));
    client.send("move", { dx: "hi 😀".slice(0, 4) });
    client.send("move", { dx: "é".repeat(140_000) });
    client.select({ keys: ["😀".slice(1)] });
    const last = client.send("move");
    await until(client, (frame) => frame.applied === last);
    assert.match(heard.join("\n"), /^1 dx: the text has half.*\n2 a message has at most 262144 bytes.*\n0 .*half.*$/);
    assert.deepEqual([steps(client), client.pending], [1, 0]);
  });

  it("calls one address after another, and acts once", async () => {
    const addresses = [dead, lossy, address];
    for (const want of [1, 2]) {
      await call(addresses, "Submit", { name: "award" }, { token });
      assert.equal((await call(addresses, "ReadOutbox", {}, { token })).records.length, want);
    }
    await assert.rejects(call(lossy, "Describe", {}, { token, patience: 100 }), { code: "unavailable" });
    await assert.rejects(call(addresses, "Submit", { name: "award", payload: {} }, { token }), { code: "invalid_argument", message: /payload/ });
  });
});
