// Plays through the packed JavaScript client. The Go package clients describes its commands and lines.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";

import { call, Client, ThrongError } from "@throng-sim/client";

import { types } from "./game/throng-schema.mjs";

const [key, token, ...addresses] = process.argv.slice(2);
const { session } = await call(addresses, "Admit", { key }, { token });
let tokenSeconds = 3;
const client = new Client({
  addresses,
  types,
  token: async () => {
    const renewed = await call(addresses, "Admit", { key, renewSession: session, tokenSeconds }, { token });
    tokenSeconds = 0;
    console.log("token");
    return renewed.token;
  },
});

const COMMENT = "*/ </summary> `x` ${y} %s";

/** @param {import("./game/throng-schema.mjs").Class | undefined} v */
function words(v) {
  if (!v) return "none";
  // The world widens this one to 64 bits, which would make it a string.
  assert.equal(typeof v["9lives"], "number");
  return [
    v.class, v.max_hp, v.maxHp, v["a\"b\\c'"], v["line\nbreak\u2028"], v[COMMENT], v["9lives"], v["größe😀"], v.__proto__.count, v.send,
    v.items.map((item) => item.count), v.pair.slice(0, 2), v.gone, v.old,
  ].join(" ");
}

const me = () => client.mirror.entities.get(client.entity);
client.on("refusal", ({ sequence, code, message }) => console.log(`refused ${sequence} ${code} ${message}`));
client.on("event", (event) => console.log(`event ${words(event.payload)}`));
client.on("frame", ({ tick, full, applied }) => {
  const { position, walk } = me()?.fragments ?? {};
  if (position && walk) console.log(["frame", tick, full, applied, client.node, client.entity, position.x, walk.steps + 0, client.mirror.entities.size].join(" "));
});
client.on("close", (error) => process.stdout.write(`closed ${(error instanceof ThrongError && error.reason) || error}\n`, () => process.exit()));
await client.start();

for await (const line of createInterface({ input: process.stdin })) {
  const [command, argument] = line.split(" ");
  if (command === "move") client.send("move", { dx: Number(argument), flair: 1 });
  if (command === "show") console.log(`shown ${words(me()?.fragments.class)} | ${words(client.mirror.globals.default)}`);
  if (command === "leave") client.leave();
  if (command === "echo") {
    client.send("func", {
      class: -300, max_hp: 1, maxHp: 2, "a\"b\\c'": 'é"x', "line\nbreak\u2028": true, [COMMENT]: 1.5, "9lives": -70000, "größe😀": 2n ** 64n - 1n,
      ["__proto__"]: { count: 5 }, send: "4294967301", items: [{ count: 8 }, { count: 9 }], pair: [-1, 2], gone: 10, old: 6,
    });
  }
}
process.exit(1);
