// Plays the test game. It is sent to a browser as text, so it names nothing outside itself.

/**
 * @param {{module: string, address: string, token: string, webTransport?: boolean}} options The client's URL, and a backend's token.
 * @returns {Promise<{transports: string[]} & Record<string, unknown>>} What happened.
 */
export async function play({ module, address, token, webTransport }) {
  /** @type {typeof import("../index.js")} */
  const { call, Client, connect } = await import(module);
  /** @type {{close(): void}[]} */
  const sockets = [];
  class Tracked extends WebSocket {
    /** @param {string} url */
    constructor(url) {
      super(url);
      sockets.push(this);
    }
  }
  if (webTransport) {
    globalThis.WebTransport = class extends WebTransport {
      /** @param {ConstructorParameters<typeof WebTransport>} args */
      constructor(...args) {
        super(...args);
        sockets.push(this);
      }
    };
  }
  const admitted = await call(address, "Admit", { key: "<b>x</b>", data: btoa('{"X": 90, "Y": 90}') }, { token });
  const client = new Client({ addresses: [address], token: admitted.token, WebSocket: Tracked, webTransport });
  const seen = { others: false, wentBack: false, torn: false, reconnections: 0, refusals: /** @type {string[]} */ ([]), events: /** @type {unknown[]} */ ([]) };
  let tick = 0;
  const me = () => client.mirror.entities.get(client.entity)?.fragments ?? {};
  client.on("update", (entity) => (seen.others ||= entity.template === "wanderer"));
  client.on("reconnect", () => seen.reconnections++);
  client.on("refusal", (error) => seen.refusals.push(error.code));
  client.on("event", (event) => seen.events.push(event.payload));
  client.on("frame", (frame) => {
    seen.wentBack ||= frame.tick < tick;
    seen.torn ||= me().walk.steps !== Math.min(frame.applied, 40);
    tick = frame.tick;
  });
  /** @type {(holds: (frame: import("../index.js").Frame) => boolean) => Promise<void>} */
  const until = (holds) => new Promise((resolve) => client.on("frame", (frame) => holds(frame) && resolve()));
  const closed = new Promise((resolve) => client.on("close", resolve));
  await client.start();
  const transports = [client.transport];

  for (let i = 0; i < 40; i++) client.send("move", { dx: 1, dy: 0.5 });
  await until((frame) => frame.applied >= 5);
  sockets.at(-1)?.close();
  await until((frame) => frame.full);
  transports.push(client.transport);
  client.send("move", { dx: "NaN" });
  const last = client.send("score", { points: 3 });
  await until((frame) => frame.applied === last);
  client.select({ fragments: ["walk", "position"], templates: ["avatar"] });
  const { position, name, wallet } = me();
  await until((frame) => frame.revision === 1);
  const narrowed = [client.mirror.entities.size, Object.keys(me()).sort()];
  client.leave();

  const { reason } = await closed;
  const stranger = await connect({ addresses: [address], webTransport: false }).catch((error) => error.code);
  return { ...seen, transports, position, name, wallet, narrowed, reason, stranger, sameEntity: client.entity === admitted.entity };
}

export const expected = {
  others: true, wentBack: false, torn: false, reconnections: 1, refusals: ["invalid_argument"], events: [{ player: "<b>x</b>", points: 3 }],
  position: { x: 130, y: 110, z: 0 }, name: { text: "<b>x</b>" }, wallet: { coins: 3 }, narrowed: [1, ["position", "walk"]],
  reason: "left", stranger: "unauthenticated", sameEntity: true, transports: ["websocket", "websocket"],
};
