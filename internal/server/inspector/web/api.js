// The node's API as the page uses it, with the operator's token.

import { call, ThrongError } from "/client/index.js";
import { byId, control, setText } from "./dom.js";

/**
 * @typedef {object} World
 * @property {number} width
 * @property {number} height
 * @property {boolean} keyed
 * @property {boolean} rooms Whether world.rooms is set.
 * @property {number} tickRate
 * @property {string[]} templates
 * @property {string[]} replicated The names of the fragments that a subscriber can select.
 * @property {{name: string, lines: [number, number][][] | null}[]} scenery
 * @property {boolean} hasGround Whether the layer "walls" is that of package ground, whose rings bound all that can be walked on.
 * @property {boolean} admitsPlayers
 */
/** @typedef {{name: string, apiAddress?: string, alive: boolean, draining: boolean, drained: boolean, shards: number, entities: number, costMs: number, workers: number}} NodeStatus */
/** @typedef {{node: string, entities: number, costMs: number, pinned?: boolean, box?: number[], cannotSplit?: string, rooms?: number}} ShardStatus */
/** @typedef {{kind: string, from: number, to: number, detail: string}} Caveat */
/**
 * @typedef {object} Status
 * @property {string} state
 * @property {string} simulation
 * @property {string} clusterId
 * @property {string} leader
 * @property {string} node The one that answered.
 * @property {string} detail
 * @property {boolean} degraded
 * @property {number} tick
 * @property {string} [revision]
 * @property {number} entities
 * @property {{rate: number, p50Ms: number, p99Ms: number}} tickTimes
 * @property {NodeStatus[]} nodes
 * @property {ShardStatus[]} shards By ID.
 * @property {{firstTick: number, lastTick: number, caveats: Caveat[]}} [replay]
 * @property {{ageSeconds?: number}} [checkpoint]
 * @property {{tick?: string, shard?: number, processor?: string, message?: string, stack?: string}} [halt]
 */

const TOKEN_KEY = "throng-token";
const READ_TIME = 10_000;

/** The node that served the page. */
export const address = location.origin;

/** The token lasts as long as the tab, and is never put in a URL or a cookie. */
export const token = () => sessionStorage.getItem(TOKEN_KEY) ?? "";

/**
 * AbortSignal.timeout, but a stretch in which the page itself was busy counts as one second at most. That is no fault of the node.
 * @param {number} time In milliseconds.
 */
function timeout(time) {
  const controller = new AbortController();
  /** @type {(left: number) => unknown} */
  const wait = (left) => (left > 0 ? setTimeout(wait, 1000, left - 1000) : controller.abort(new Error("The node does not answer.")));
  wait(time);
  return controller.signal;
}

/**
 * Calls a method of the operator service.
 * @param {string} method
 * @param {object} [request]
 * @param {number} [time] How long to wait, in milliseconds.
 */
export function operate(method, request = {}, time = READ_TIME) {
  return call(address, `throng.v1.OperatorService/${method}`, request, { token: token(), signal: timeout(time), patience: 0 });
}

/** @type {(method: string, request: object) => Promise<any>} */
export const callWorld = (method, request) => call(address, method, request, { token: token(), signal: timeout(READ_TIME), patience: 0 });

/** @type {(error: unknown, ...codes: string[]) => boolean} */
export const hasCode = (error, ...codes) => error instanceof ThrongError && codes.includes(error.code);

/** Asks for a token if the node wants one and the tab has none. */
export async function logIn() {
  const { needsToken } = await (await fetch("settings.json", { signal: timeout(READ_TIME) })).json();
  if (!needsToken) sessionStorage.removeItem(TOKEN_KEY);
  else if (!token()) await askForToken();
}

/**
 * Drops a token that the node has refused.
 * @param {string} reason
 */
export function logOut(reason) {
  setText("login-error", token() ? reason : "");
  sessionStorage.removeItem(TOKEN_KEY);
}

/** @returns {Promise<void>} */
function askForToken() {
  const dialog = /** @type {HTMLDialogElement} */ (byId("login"));
  dialog.onclose = () => token() || dialog.showModal();
  dialog.showModal();
  return new Promise((resolve) => {
    byId("login-form").onsubmit = (event) => {
      event.preventDefault();
      const text = control("token").value.trim();
      if (!/^[\w.-]+$/.test(text)) return setText("login-error", "That is not a token.");
      sessionStorage.setItem(TOKEN_KEY, text);
      control("token").value = "";
      dialog.close();
      resolve();
    };
  });
}

/**
 * Fetches the status, and fills in the zero values that protobuf's JSON leaves out.
 * @returns {Promise<Status>}
 */
export async function getStatus() {
  const { status } = await operate("GetStatus");
  /** @type {(list: any[] | undefined, zero: object) => any[]} */
  const filled = (list, zero) => (list ?? []).map((item) => ({ ...zero, ...item, entities: Number(item.entities ?? 0) }));
  const shards = filled(status.shards, { node: "", costMs: 0 });
  return {
    simulation: "", clusterId: "", leader: "", node: "", detail: "", degraded: false,
    ...status,
    tick: Number(status.tick ?? 0),
    entities: shards.reduce((sum, shard) => sum + shard.entities, 0),
    tickTimes: { rate: 0, p50Ms: 0, p99Ms: 0, ...status.tickTimes },
    nodes: filled(status.nodes, { alive: false, draining: false, drained: false, shards: 0, costMs: 0, workers: 1 }),
    shards,
    replay: status.replay && {
      firstTick: Number(status.replay.firstTick ?? 0),
      lastTick: Number(status.replay.lastTick ?? 0),
      caveats: (status.replay.caveats ?? []).map((/** @type {any} */ caveat) => ({ ...caveat, from: Number(caveat.from ?? 0), to: Number(caveat.to ?? 0) })),
    },
  };
}

/** @returns {Promise<World>} */
export async function getWorld() {
  const reply = await operate("GetSchema");
  /** @type {{elements: {name: string, replicated: boolean}[], templates?: {name: string}[], scenery?: World["scenery"], sessions?: object}} */
  const schema = JSON.parse(reply.schema);
  return {
    keyed: false,
    rooms: false,
    ...reply.world,
    templates: (schema.templates ?? []).map(({ name }) => name),
    replicated: schema.elements.filter((element) => element.replicated).map(({ name }) => name),
    scenery: schema.scenery ?? [],
    hasGround: schema.elements.some(({ name }) => name === "ground.switched"),
    admitsPlayers: Boolean(schema.sessions),
  };
}
