// The Go tests run this against a node with the test game and its input "dash", and with an operator's token.
// THRONG_FAR leads to the same node with a round trip of 150 ms.

import assert from "node:assert/strict";
import { describe, it } from "node:test";

import { call, connect } from "../index.js";

/** @import { Client, Frame } from "../index.js" */

const { THRONG_ADDR: address = "", THRONG_FAR: far = "", THRONG_TOKEN: token = "" } = process.env;

/**
 * Returns a player at x = 390, ten units from a border that is also the seam of the world. Each connection has a new session.
 * @param {string} key
 * @param {AbortSignal} signal
 */
async function join(key, signal) {
  /** @type {WebSocket[]} */
  const sockets = [];
  /** @type {any[]} */
  const messages = [];
  class Tracked extends WebSocket {
    /** @param {string} url */
    constructor(url) {
      super(url);
      sockets.push(this);
    }

    /** @param {string} message */
    send(message) {
      messages.push(JSON.parse(message));
      super.send(message);
    }
  }
  const admit = async () => (await call(address, "Admit", { key, data: btoa('{"X": 390, "Y": 50}') }, { token })).token;
  return { client: await connect({ addresses: [far], token: admit, signal, WebSocket: Tracked }), sockets, messages };
}

/** @type {(client: Client, input?: string) => import("../index.js").Predictor<{x: number, y: number, z: number}, {dx: number}>} */
const walking = (client, input = "move") => client.predict({ input, read: (me) => me.position, step: (at, { dx }) => ({ ...at, x: at.x + dx }), snap: 20 });

/** @type {(client: Client, holds: (frame: Frame) => boolean) => Promise<void>} */
const until = (client, holds) => new Promise((resolve) => {
  const stop = client.on("frame", (frame) => holds(frame) && resolve(stop()));
});

/** @type {(client: Client, sequence: number) => Promise<void>} */
const untilApplied = (client, sequence) => until(client, (frame) => frame.applied >= sequence);

describe("a predictor", { concurrency: true, timeout: 80_000 }, () => {
  it("shows own movement at once, and never corrects it", async (t) => {
    const { client, sockets } = await join("ann", t.signal);
    const me = walking(client);
    let [sent, ahead] = [0, 0];
    await until(client, (frame) => {
      if (sent < 40 && me.send({ dx: 0.5 }) && ++sent === 20) sockets.at(-1)?.close();
      assert.deepEqual(me.drawn(), { x: (390 + sent / 2) % 400, y: 50, z: 0 });
      ahead = Math.max(ahead, client.pending);
      return frame.applied === 40 && sockets.length > 1;
    });
    assert.deepEqual([client.mirror.entities.get(client.entity)?.position?.x, me.corrections, ahead > 1], [10, 0, true]);
  });

  it("smooths a shove, and not a leap", async (t) => {
    const { client } = await join("bob", t.signal);
    const me = walking(client);
    // The predictor knows nothing of a move that is sent past it. This one goes over the seam.
    const shove = client.send("move", { dx: 16 });
    me.send({ dx: 1 });
    assert.equal(me.drawn(1000)?.x, 391);
    await untilApplied(client, shove);
    assert.deepEqual([me.state?.x, me.corrections], [7, 1]);
    assert.deepEqual([1000, 1025, 1075, 1100].map((now) => me.drawn(now)?.x), [391, 395, 3, 7]);

    await untilApplied(client, client.send("move", { dx: 50 }));
    assert.deepEqual([me.drawn(1100)?.x, me.corrections], [57, 2]);
  });

  it("undoes what a handler or the node refuses", async (t) => {
    const { client } = await join("cat", t.signal);
    const coins = client.predict({
      input: "score",
      read: (me) => me.fragments.wallet,
      step: (wallet, /** @type {{points: number}} */ { points }) => Object.assign(wallet, { coins: wallet.coins + points }),
      position: (wallet) => ({ x: wallet.coins, y: 0 }),
    });
    const [, , last] = [13, 0.5, 2].map((points) => coins.send({ points }));
    assert.deepEqual([coins.state.coins, client.mirror.entities.get(client.entity)?.fragments.wallet.coins], [15.5, 0]);
    await untilApplied(client, last);
    assert.equal(coins.state.coins, 2);
  });

  it("sends the fraction of a tick, and names its misuse", async (t) => {
    const { client, messages } = await join("dan", t.signal);
    walking(client).send({ dx: 1 }, 2.75);
    assert.deepEqual(messages.at(-1).command.input, { sequence: 1, seenTick: 2, seenFraction: 192, name: "move", value: { dx: 1 } });
    await untilApplied(client, 1);
    assert.throws(() => walking(client, "fly"), /no player input named "fly"/);
    assert.throws(() => client.predict({ input: "move", read: (me) => me.fragments.walk, step: (s) => s }), /has no x and y/);
    assert.throws(() => client.predict({ input: "move", read: (me) => me.position, step: (s) => s, snap: NaN }), /snap is NaN/);
  });
});

it("undoes an input that a new schema lacks", { timeout: 80_000 }, async (t) => {
  const { client } = await join("eve", t.signal);
  const dash = walking(client, "dash");
  let lost = 0;
  client.on("disconnect", () => (lost ||= dash.send({ dx: 5 })));
  const refused = new Promise((resolve) => client.on("refusal", ({ sequence }) => sequence === lost && resolve(undefined)));
  await call(address, "throng.v1.OperatorService/ReviseScenario", { set: ["params.dash=false"] }, { token });
  await refused;
  await until(client, () => true);
  assert.deepEqual([dash.state?.x, dash.corrections], [390, 1]);
});
