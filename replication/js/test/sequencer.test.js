import assert from "node:assert/strict";
import { test } from "node:test";

import { Sequencer } from "../sequencer.js";

/** @import { Message } from "../sequencer.js" */

/** A sequencer, with what it has sent and read, and what is on its way to it. */
class End {
  /** @type {Message[]} */
  written = [];
  /** @type {Message[]} */
  read = [];
  /** @type {{bytes: Uint8Array, due: number}[]} */
  datagrams = [];
  stream = Buffer.alloc(0);
  sequencer = new Sequencer((message) => this.read.push(message));
}

test("lost, late and doubled datagrams change nothing", () => {
  for (let seed = 1; seed <= 60; seed++) {
    let state = seed * 7919;
    const below = (/** @type {number} */ n) => (state = (state * 48271) % 2147483647) % n;
    const [loss, lateness, pace] = [[0, 3, 50, 100][seed % 4], [1, 50, 2000][seed % 3], [200, 9000][below(2)]];
    const ends = [new End(), new End()];
    for (let now = 0; now < 3000 || ends.some((end, i) => end.read.length < ends[1 - i].written.length); now += 10) {
      assert(now < 1e6, `seed ${seed}: messages never arrive`);
      for (const [end, peer] of [ends, ends.toReversed()]) {
        if (now < 3000 && below(3) === 0) {
          const message = { data: new Uint8Array(below([3, 200, 200, 200, 1100, 3000][below(6)])).fill(now / 10), binary: below(2) === 0 };
          end.sequencer.add(message, now);
          if (message.binary || message.data.length > 0) end.written.push(message);
        }
        const { datagram, stream } = end.sequencer.poll(now);
        assert((datagram?.length ?? 0) <= 1016);
        for (let copies = 1 + below(2); datagram && copies > 0 && below(100) >= loss; copies--) peer.datagrams.push({ bytes: datagram, due: now + below(lateness) });
        if (stream) peer.stream = Buffer.concat([peer.stream, stream]);

        for (const { bytes, due } of end.datagrams) if (due <= now) end.sequencer.hearDatagram(bytes);
        end.datagrams = end.datagrams.filter(({ due }) => due > now);
        const cut = below(2) === 0 ? 1 : below(pace);
        if (end.stream.length > 0) end.sequencer.hearStream(end.stream.subarray(0, cut));
        end.stream = end.stream.subarray(cut);
      }
    }
    ends.forEach((end, i) => assert.deepEqual(end.read, ends[1 - i].written, `seed ${seed}`));
  }
});

test("the next datagram makes up for a lost one, in the bytes that the node expects", () => {
  const [a, b] = [new End(), new End()];
  a.sequencer.add({ data: Uint8Array.of(0x68, 0x69), binary: false }, 0);
  a.sequencer.poll(0);
  a.sequencer.add({ data: Uint8Array.of(7), binary: true }, 0);
  const { datagram = Uint8Array.of() } = a.sequencer.poll(0);
  assert.deepEqual([...datagram], [0, 0, 4, 0x68, 0x69, 3, 7]);
  b.sequencer.hearDatagram(datagram);
  a.sequencer.hearDatagram(b.sequencer.poll(0).datagram ?? Uint8Array.of());
  assert.deepEqual([b.read.length, a.sequencer.waiting], [2, false]);
});

test("gaps and broken datagrams are refused", () => {
  for (const bytes of [[], [0x80], [0, 0, 8, 1], [1], [0, ...Array(9).fill(0xff), 1, 3, 7]]) {
    assert.throws(() => new End().sequencer.hearDatagram(Uint8Array.from(bytes)), /malformed/);
  }
  assert.throws(() => new End().sequencer.hearStream(Uint8Array.of(1, 3, 7)), /malformed/);
});
