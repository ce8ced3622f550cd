import assert from "node:assert/strict";
import { test } from "node:test";

import { Sequencer } from "../sequencer.js";
import { DatagramSocket } from "../webtransport.js";

/** A session without a network, whose node acknowledges all that it gets until it vanishes. */
function fakeSession() {
  const node = new Sequencer(() => {});
  const toClient = new TransformStream();
  const answers = toClient.writable.getWriter();
  const state = { vanished: false, closed: false };
  /** @param {(bytes: Uint8Array) => void} hear */
  const toNode = (hear) => new WritableStream({
    write(bytes) {
      hear(bytes);
      if (!state.vanished) void answers.write(node.poll(0).datagram);
    },
  });
  const session = {
    ready: Promise.resolve(),
    closed: new Promise(() => {}),
    datagrams: { readable: toClient.readable, writable: toNode((bytes) => node.hearDatagram(bytes)) },
    createBidirectionalStream: async () => ({ readable: new ReadableStream(), writable: toNode((bytes) => node.hearStream(bytes)) }),
    close: () => (state.closed = true),
  };
  return { state, socket: new DatagramSocket(/** @type {any} */ (session)) };
}

test("a socket outlasts a quiet node, but not a vanished one", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout", "setInterval"] });
  const pass = async (/** @type {number} */ seconds) => {
    for (let i = 0; i < 2 * seconds; i++) {
      t.mock.timers.tick(500);
      await new Promise(setImmediate);
    }
  };
  const { state, socket } = fakeSession();
  await socket.open(new AbortController().signal);
  let closes = 0;
  socket.onclose = () => closes++;
  await pass(60);
  assert.deepEqual([closes, state.closed], [0, false]);
  state.vanished = true;
  await pass(4);
  assert.deepEqual([closes, state.closed], [1, true]);
});

test("a socket does not open unless a datagram comes back", async () => {
  const { state, socket } = fakeSession();
  state.vanished = true;
  const attempt = new AbortController();
  const opening = socket.open(attempt.signal);
  await new Promise(setImmediate);
  attempt.abort();
  await assert.rejects(opening, /does not connect/);
  assert(state.closed);
});
