import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { Client, Clock, Entity, Mirror, Stage } from "../index.js";

const [schema, ...lines] = readFileSync(new URL("../../testdata/golden.jsonl", import.meta.url), "utf8").trim().split("\n");
const golden = lines.map((line) => JSON.parse(line)).map(({ compact, plain }) => ({ compact: Buffer.from(compact, "base64"), plain }));

/** @type {(value: unknown) => any} */
const asJSON = (value) => JSON.parse(JSON.stringify(value, (_, v) => (typeof v === "number" && !Number.isFinite(v) ? String(v) : v)));

test("the golden frames decode to their plain form", () => {
  const mirror = new Mirror(schema);
  // got is kept from what the frames report alone.
  const got = new Map();
  const want = new Map();
  for (const { compact, plain } of golden) {
    const frame = mirror.apply(compact);
    for (const entity of frame.left) got.delete(entity.id);
    for (const entity of frame.entered) got.set(entity.id, { template: entity.template });
    for (const entity of [...frame.entered, ...frame.updated]) {
      for (const name of entity.changed) got.get(entity.id)[name] = asJSON(entity.fragments[name]);
      for (const name of entity.removed) delete got.get(entity.id)[name];
    }

    const { enter = [], update = [], leave = [], destroyed = [], events = [], globals = {} } = plain;
    if (plain.full) want.clear();
    for (const id of leave) want.delete(id);
    for (const { id, template = "" } of enter) want.set(id, { template });
    for (const { id, fragments, removed = [] } of [...enter, ...update]) {
      Object.assign(want.get(id), fragments);
      for (const name of removed) delete want.get(id)[name];
    }

    assert.equal(frame.tick, Number(plain.tick ?? 0));
    assert.equal(frame.eventsMissed, plain.eventsMissed ?? false);
    assert.deepEqual(got, want);
    assert.deepEqual(new Map([...mirror.entities].map(([id, e]) => [id, { template: e.template, ...asJSON(e.fragments) }])), want);
    assert.deepEqual(frame.left.filter((e) => e.destroyed).map((e) => e.id), destroyed);
    assert.deepEqual(frame.events, events.map((/** @type {any} */ e) => ({ entity: "", position: [], ...e, tick: Number(e.tick) })));
    assert.deepEqual(Object.fromEntries(frame.globals.map((name) => [name, mirror.globals[name]])), globals);
  }
  assert.ok(golden.length > 50);
});

test("fields of a later version are skipped", () => {
  const unknown = Buffer.from([0xa2, 0x06, 2, 1, 2, 0xa8, 0x06, 0x81, 0x01]); // fields 100 and 101
  const frame = new Mirror(schema).apply(Buffer.concat([unknown, golden[0].compact]));
  assert.equal(frame.entered.length, golden[0].plain.enter.length);
});

test("a damaged frame throws an Error or decodes, and never hangs", () => {
  for (const { compact } of golden.slice(1, 6)) {
    for (let bit = 0; bit < compact.length * 8; bit += 3) {
      const mirror = new Mirror(schema);
      mirror.apply(golden[0].compact);
      const damaged = Buffer.from(compact);
      damaged[bit >> 3] ^= 1 << (bit & 7);
      try {
        mirror.apply(damaged);
      } catch (error) {
        assert.ok(error instanceof Error && !(error instanceof TypeError), String(error));
      }
    }
  }
});

test("a frame that goes back in time is refused", () => {
  const mirror = new Mirror(schema);
  for (const { compact } of golden.slice(0, 3)) mirror.apply(compact);
  assert.throws(() => mirror.apply(golden[0].compact), /comes after tick/);
});

/** A mirror with one walker, which the test moves by hand. */
function scene() {
  const mirror = new Mirror(schema);
  const entity = new Entity("1", mirror.schema);
  entity.template = "walker";
  mirror.entities.set("1", entity);
  /** @type {(tick: number, x: number, y: number) => void} */
  const move = (tick, x, y) => {
    entity.fragments.position = { x, y, z: 0 };
    entity.record(tick, Math.max(tick - 1, 0));
    mirror.tick = tick;
  };
  return { mirror, entity, move };
}

test("interpolation goes the short way and waits out a rest", () => {
  const { entity, move } = scene();
  move(0, 98, 10);
  move(1, 2, 20);
  move(61, 4, 20);
  for (const [tick, x, y] of [[-1, 98, 10], [0.25, 99, 12.5], [0.75, 1, 17.5], [59, 2, 20], [60.5, 3, 20], [70, 4, 20]]) {
    assert.deepEqual(entity.positionAt(tick), { x, y, z: 0 });
  }
});

test("an entity is at rest until it moves, unless its band has held the update back", () => {
  for (const [hold, want] of [[0, 10], [19, 10], [29, 15]]) {
    const { entity, move } = scene();
    move(0, 10, 0);
    entity.fragments.position = { x: 31, y: 0, z: 0 };
    entity.record(21, 20, hold);
    assert.equal(entity.positionAt(5)?.x, want);
  }
});

test("a client waits for a large frame on a slow link, and gives up a silent node", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  /** @type {any[]} */
  const sockets = [];
  class Socket {
    closed = false;
    constructor() {
      sockets.push(this);
    }
    send() {}
    close() {
      this.closed = true;
    }
  }
  const pass = async (/** @type {number} */ seconds) => {
    for (let i = 0; i <= seconds; i++) {
      await new Promise(setImmediate);
      if (i < seconds) t.mock.timers.tick(1000);
    }
  };
  const client = new Client({ addresses: ["slow"], WebSocket: Socket, signal: t.signal });
  const started = client.start();
  // 640 KB take 13 s at 400 kbit/s. A later frame that slow costs a connection or two, and then fits.
  for (const closes of [true, false]) {
    await pass(0);
    const socket = sockets.at(-1);
    socket.onopen();
    socket.onmessage({ data: JSON.stringify({ welcome: { schema } }) });
    await pass(13);
    socket.onmessage({ data: golden[0].compact });
    await started;
    await pass(9);
    assert.equal(socket.closed, closes);
  }
  await pass(5);
  assert.ok(sockets[1].closed);
});

test("an orientation decides the heading", () => {
  const { entity, move } = scene();
  move(0, 1, 1);
  move(1, 2, 1);
  assert.equal(entity.heading, 0);
  entity.fragments.orientation = { x: 0, y: -1 };
  assert.equal(entity.heading, -Math.PI / 2);
});

test("the clock runs evenly through jitter", () => {
  const clock = new Clock(25, 120);
  let last = 0;
  for (let tick = 0; tick < 200; tick++) {
    clock.observe(tick, 40 * tick + 8 * ((tick * 7) % 5));
    const now = clock.tick(40 * (tick + 1));
    assert.ok(tick <= 10 || Math.abs(now - last - 1) <= 0.05, `at tick ${tick} it moved by ${now - last}`);
    last = now;
  }
  assert.equal(clock.tick(1e9), 199);
});

test("the stage promotes, demotes and packs", () => {
  const { mirror, move } = scene();
  const stage = new Stage(mirror);
  /** @type {[number, string[], number[]][]} */
  const steps = [
    [5, ["high true"], []],
    [10.5, [], []], // within the hysteresis
    [12, ["low false"], []],
    [30, ["instanced false"], [30, 0, 0, 0]],
    [31, [], [30, 0, 0, 0]], // ten updates a second is every third tick
    [33, [], [30, 0, 0, 0]],
    [32, [], [32, 0, 0, Math.fround(Math.PI)]],
    [50, ["none false"], []],
    [95, ["high true"], []],
    [-1, ["none false"], []],
  ];
  steps.forEach(([x, transitions, packed], tick) => {
    move(tick, x, 0);
    if (x < 0) mirror.entities.clear();
    assert.deepEqual(stage.update({ x: 0, y: 0 }).map((t) => `${t.to} ${t.promotion}`), transitions, `at ${x}`);
    assert.deepEqual([...(stage.batches.get("walker")?.transforms ?? [])], packed, `at ${x}`);
  });
});
