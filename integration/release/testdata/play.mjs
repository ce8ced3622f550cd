// Plays "fair" with a release's JavaScript client, and prints what it saw.
// Its arguments are the client's index.js, a node's address and a backend's token.

import { pathToFileURL } from "node:url";

const [module, address, token] = process.argv.slice(2);
/** @type {typeof import("../../../replication/js/index.js")} */
const { call, connect } = await import(pathToFileURL(module).href);

const watcher = await connect({ addresses: [address], token, selection: { templates: ["mote"] } });
await new Promise((resolve) => watcher.on("update", resolve));
const motes = watcher.mirror.entities.size;
watcher.close();

const admitted = await call(address, "Admit", { key: "js" }, { token });
const player = await connect({ addresses: [address], token: admitted.token });
/** @type {number[]} */
const events = [];
player.on("event", (event) => events.push(event.payload.coins));
const closed = new Promise((resolve) => player.on("close", resolve));
player.send("earn", { coins: 30 });
const last = player.send("earn", { coins: 40 });
await new Promise((resolve) => player.on("frame", (frame) => frame.applied === last && resolve(frame)));
const { wallet, position } = player.mirror.entities.get(admitted.entity)?.fragments ?? {};
player.leave();
const { reason } = await closed;

/** @returns {Promise<{name: string, cursor: object, payload: {coins: number}}[]>} */
async function payments() {
  const { records = [] } = await call(address, "ReadOutbox", {}, { token });
  return records.filter((/** @type {{name: string}} */ record) => record.name === "paid");
}
const paid = await payments();
await call(address, "AckOutbox", { through: paid.at(-1)?.cursor }, { token });
const acknowledged = (await payments()).length === 0;

console.log(JSON.stringify({
  Motes: motes, Coins: wallet.coins, Position: [position.x, position.y, position.z], Events: events,
  Paid: paid.map((record) => record.payload.coins), Reason: reason, Acknowledged: acknowledged,
}));
