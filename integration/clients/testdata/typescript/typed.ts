// The compiler must take what is right here, and refuse what is marked as wrong.

import assert from "node:assert/strict";

import { type Client, connect, Stage } from "@throng-sim/client";

import { type Fragments, type Messages, type MoveInput, types } from "./game/throng-schema.js";
import { types as wild } from "./wild/throng-schema.js";

export async function play(addresses: string[]): Promise<Client<Fragments, Messages>> {
  const client = await connect({ addresses, types });
  client.send("move", { dx: 1 });
  // @ts-expect-error There is no such input.
  client.send("fly");
  // @ts-expect-error There is no such field.
  client.send("move", { dy: 1 });
  client.on("enter", (entity) => entity.fragments.walk?.steps.toFixed());
  // @ts-expect-error There is no such fragment.
  client.on("enter", (entity) => entity.fragments.wallet);
  client.on("event", (event) => event.name === "event" && event.payload.items[0].count + event.tick);
  // @ts-expect-error A 64-bit integer is a string.
  client.on("event", (event) => event.payload.send.toFixed());
  // @ts-expect-error There is no such global.
  void client.mirror.globals.total;
  new Stage(client.mirror);
  client.predict({ input: "move", read: (me) => me.fragments.position, step: (at, move: MoveInput) => ({ ...at, x: at.x + (move.dx ?? 0) }) });
  client.predict({ input: "move", read: (me) => me.position, step: (at, move) => ({ ...at, x: at.x + (move.dx ?? 0) }) });
  // @ts-expect-error There is no such input.
  client.predict({ input: "mvoe", read: (me) => me.position, step: (at) => at });
  client.on("close", (error) => error?.reason);
  return client;
}

export async function playUntyped(addresses: string[]) {
  const client = await connect<{ walk: { steps: number } }>({ addresses });
  client.send("anything", { at: client.mirror.globals.all.at });
  client.on("event", (event) => event.payload.anything);
}

// Both forms of a module hold the same.
for (const [folder, compiled] of Object.entries({ game: types, wild })) {
  assert.deepEqual((await import(`../${folder}/throng-schema.mjs`)).types, compiled);
}
