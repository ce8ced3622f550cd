import { baseURL, jittered, MAX_BACKOFF, MIN_BACKOFF, toJSON, unavailable, unreadable } from "./api.js";
import { Clock } from "./clock.js";
import { Connections } from "./connection.js";
import { ThrongError } from "./error.js";
import { fitInput } from "./generated.js";
import { Inputs } from "./inputs.js";
import { Mirror } from "./mirror.js";
import { Predictor } from "./predictor.js";
import { Selections } from "./selections.js";
import { DatagramSocket, Dialer } from "./webtransport.js";

/** @import { Entity } from "./entity.js" */
/** @import { AnyMessages, Types } from "./generated.js" */
/** @import { Frame, WorldEvent } from "./mirror.js" */
/** @import { Prediction } from "./predictor.js" */

/**
 * What to see. An entity is selected if it is in entities or keys, or else if it lies in the area
 * and has one of the templates. Give one area at most. An empty selection is everything or, for a
 * player, all that the view policy allows.
 * @typedef {object} Selection
 * @property {string[]} [fragments]
 * @property {string[]} [templates]
 * @property {{minX: number, minY: number, maxX: number, maxY: number}} [box]
 * @property {{x: number, y: number, radius: number}} [circle]
 * @property {{entity?: string, key?: string, radius: number}} [follow] A player may give only the radius.
 * @property {string[]} [entities]
 * @property {string[]} [keys]
 * @property {number} [every] The ticks between frames.
 * @property {{beyond: number, every: number}[]} [bands] Lower rates far from the centre.
 * @property {number} [budget] The bytes of entity data that a tick may cost.
 * @property {number} [maxEntities] Those nearest to the centre enter first.
 * @property {string} [room] The room that the area lies in. Without an area, it selects all of that room.
 */

/**
 * @typedef {object} Options
 * @property {string[]} addresses Nodes of one cluster, as HOST:PORT or URLs. They are tried in turn.
 * @property {string | (() => string | Promise<string>)} [token] With the token that Admit returns, the client is that player. A function is asked at each connection; for a player it should renew the session, with Admit's renewSession.
 * @property {Selection} [selection]
 * @property {boolean} [exact] Turns off the rounding of floats, at many times the bandwidth.
 * @property {number} [patience] How long to try to reconnect, in milliseconds. For ever if left out.
 * @property {AbortSignal} [signal] Closes the client.
 * @property {boolean} [webTransport] Whether to try WebTransport, where there is one, before a WebSocket. The default is true, unless the option WebSocket is given.
 * @property {any} [WebSocket] The class to use where there is no global one, as that of the package "ws" before Node.js 22.
 */

/**
 * What a client tells its listeners. For each frame: leave, enter, update, event, then frame.
 * @template F
 * @template [E=WorldEvent]
 * @typedef {object} Notices
 * @property {Entity<F>} leave
 * @property {Entity<F>} enter
 * @property {Entity<F>} update
 * @property {E} event
 * @property {Frame<F>} frame
 * @property {ThrongError} refusal An input or a selection was refused. The stream goes on.
 * @property {ThrongError} disconnect The client is about to reconnect.
 * @property {string} reconnect The name of the new node.
 * @property {(Error & Partial<ThrongError>) | undefined} close The client has ended, for this reason, or by close().
 */

/** How many inputs may be sent and not yet applied. */
export const MAX_PENDING = 64;

/**
 * Subscribes at the first address that answers. It resolves once the mirror holds the first frame,
 * which for a player takes a running world. To hear of that frame's entities, make a Client, add listeners, then call start().
 * @template [F=Record<string, any>]
 * @template {AnyMessages} [M=AnyMessages]
 * @param {Options & {types?: Types<F, M>}} options With the types that "coordinator generate" writes, names and values are checked.
 * @returns {Promise<Client<F, M>>}
 */
export function connect(options) {
  return new Client(options).start();
}

/** @type {(error: unknown) => error is ThrongError} */
const isTemporary = (error) => error instanceof ThrongError && error.temporary;

/**
 * Calls the program's code. Its fault is reported as uncaught, and spares the stream.
 * @type {<T>(action: (value: T) => void, value: T) => void}
 */
function guarded(action, value) {
  try {
    action(value);
  } catch (error) {
    queueMicrotask(() => { throw error; });
  }
}

/**
 * A subscription that outlasts its connections: frames never go back in time, and each input is applied once.
 * @template [F=Record<string, any>] The world's fragments, by name.
 * @template {AnyMessages} [M=AnyMessages] Its inputs, events and globals.
 */
export class Client {
  #options;
  /** @type {Map<string, Set<(value: any) => void>>} */
  #listeners = new Map();
  /** @type {Mirror<F, M["globals"]> | undefined} */
  #mirror;
  #welcome = { node: "", world: "", schema: "", entity: "" };
  /** @type {WebSocket | DatagramSocket | undefined} The socket, once it has been welcomed. */
  #socket;
  /** @type {Dialer | undefined} */
  #dialer;
  /** Ends the current connection, or the wait for the next. */
  #interrupt = () => {};
  #closed = false;
  #connections = new Connections();

  #selections;
  #inputs = new Inputs();
  /** @type {Predictor<any, any>[]} */
  #predictors = [];
  #leaving = false;

  /** @param {Options & {types?: Types<F, M>}} options */
  constructor(options) {
    if (!options.addresses?.length) throw new TypeError("no address to connect to");
    if (!options.WebSocket && !globalThis.WebSocket) throw new TypeError('there is no global WebSocket: run Node.js with --experimental-websocket, or pass the class of the package "ws" as options.WebSocket');
    this.#options = options;
    if ((options.webTransport ?? !options.WebSocket) && "WebTransport" in globalThis) this.#dialer = new Dialer();
    this.#selections = new Selections(JSON.parse(toJSON(options.selection ?? {})), () => this.#socket);
    /** Gives the tick to draw at. */
    this.clock = new Clock(0);
    options.signal?.addEventListener("abort", () => this.close());
    this.#closed = options.signal?.aborted ?? false;
  }

  /** The copy of the view. It is the same object for the client's whole life. */
  get mirror() {
    if (!this.#mirror) throw new Error("the client has not connected yet");
    return this.#mirror;
  }

  /** The ID of the entity that the player controls, or "". */
  get entity() {
    return this.#welcome.entity;
  }

  /** The name of the node that the client is, or was last, connected to. */
  get node() {
    return this.#welcome.node;
  }

  get connected() {
    return this.#socket !== undefined;
  }

  /** What the connection runs on, or "" between connections. */
  get transport() {
    if (!this.#socket) return "";
    return this.#socket instanceof DatagramSocket ? "webtransport" : "websocket";
  }

  /** How many inputs have been sent and not yet seen applied. */
  get pending() {
    return this.#inputs.pending.length;
  }

  /**
   * Adds a listener.
   * @template {keyof Notices<F>} K
   * @param {K} name
   * @param {(value: Notices<F, Omit<WorldEvent, "payload"> & M["event"]>[K]) => void} listener
   * @returns {() => void} Removes it.
   */
  on(name, listener) {
    const listeners = this.#listeners.get(name) ?? new Set();
    this.#listeners.set(name, listeners.add(listener));
    return () => void listeners.delete(listener);
  }

  /**
   * Connects. It resolves with the first frame, and rejects if no address gives one.
   * @returns {Promise<this>}
   */
  start() {
    return new Promise((resolve, reject) => {
      this.#run(() => resolve(this)).catch((error) => error).then((error) => {
        const reason = this.#closed ? undefined : error;
        this.close();
        reject(reason ?? new ThrongError({ code: "canceled", message: "the client is closed" }));
        this.#tell("close", /** @type {Error | undefined} */ (reason));
      });
    });
  }

  /**
   * Changes the selection in place. It may be called at any rate; the latest wins.
   * @param {Selection} selection
   */
  select(selection) {
    const message = toJSON({ command: { select: selection } });
    const refusal = unreadable(message);
    if (refusal) return queueMicrotask(() => this.#tell("refusal", refusal));
    this.#selections.change(JSON.parse(message).command.select);
  }

  /**
   * Sends a player's input. It is applied once, even across a reconnection.
   * @template {keyof M["inputs"] & string} K
   * @param {K} name
   * @param {M["inputs"][K]} [value]
   * @param {number} [seenTick] The tick that the player was drawing, such as clock.drawn. It may have a fraction.
   * @returns {number} Its sequence, to compare with a frame's applied; or 0, and nothing is sent, while MAX_PENDING inputs are pending.
   */
  send(name, value = /** @type {any} */ ({}), seenTick = this.mirror.tick) {
    if (this.#closed) throw new Error("the client is closed");
    this.#checkInput(name);
    if (this.pending >= MAX_PENDING) return 0;
    const sequence = this.#inputs.sequence + 1;
    const seenFraction = Math.floor(256 * (seenTick % 1)) || undefined;
    const message = toJSON({ command: { input: { sequence, seenTick: Math.floor(seenTick), seenFraction, name, value: this.#fit(name, value) } } });
    this.#inputs.sequence = sequence;
    const refusal = unreadable(message);
    if (refusal) {
      queueMicrotask(() => this.#tell("refusal", Object.assign(refusal, { sequence })));
    } else {
      this.#inputs.pending.push({ sequence, message });
      this.#sendInput({ sequence, message });
    }
    return sequence;
  }

  /**
   * Returns a predictor for one of the player's inputs. It follows the frames for as long as the client lasts.
   * @template S
   * @template {keyof M["inputs"] & string} K
   * @template {M["inputs"][K]} [I=M["inputs"][K]]
   * @param {Prediction<S, I, F> & {input: K}} prediction
   * @returns {Predictor<S, I>}
   */
  predict(prediction) {
    this.#checkInput(prediction.input);
    const predictor = new Predictor(this, prediction);
    this.#predictors.push(predictor);
    return predictor;
  }

  /** @param {string} name */
  #checkInput(name) {
    if (!this.entity) throw new Error("only a player sends inputs this way; connect with the token that Admit returns");
    if (!this.mirror.schema.inputs.some((input) => input.name === name)) throw new TypeError(`the world has no player input named "${name}"`);
  }

  /** @type {(name: string, value: unknown) => unknown} */
  #fit(name, value) {
    return fitInput(name, value, this.#options.types?.described, this.mirror.schema);
  }

  /** @param {{sequence: number, message: string}} input */
  #sendInput({ sequence, message }) {
    if (!this.#socket) return;
    this.#inputs.sent = sequence;
    this.#socket.send(message);
  }

  /** Asks to end the player's session once its inputs are applied. The client then closes with the reason "left". */
  leave() {
    this.#leaving = true;
    this.#socket?.send(toJSON({ command: { leave: true } }));
  }

  /** Ends the subscription. A player's session goes on for its grace period. */
  close() {
    this.#closed = true;
    this.#selections.stop();
    this.#interrupt();
  }

  /** @type {<K extends keyof Notices<F>>(name: K, value: Notices<F>[K]) => void} */
  #tell(name, value) {
    for (const listener of this.#listeners.get(name) ?? []) guarded(listener, value);
  }

  /**
   * Goes from one connection to the next, and returns why it stopped.
   * @param {() => void} started
   */
  async #run(started) {
    const { addresses, patience = Infinity, token } = this.#options;
    let everServed = false;
    let lostAt = 0;
    let servedAt = 0;
    let freeTries = 0;
    for (let attempt = 0; !this.#closed; attempt++) {
      let served = false;
      const error = await this.#serve(addresses[attempt % addresses.length], () => {
        if (everServed) this.#tell("reconnect", this.node);
        served = everServed = true;
        servedAt = performance.now();
        started();
      });
      // A stream that ends with its token can go on with a fresh one.
      const renewable = served && typeof token === "function" && error instanceof ThrongError && error.code === "unauthenticated";
      if (this.#closed || !(renewable || isTemporary(error)) || (!everServed && attempt === addresses.length - 1)) return error;
      if (served) {
        lostAt = performance.now();
        // Each address gets a try at once, unless the connection ended as soon as it began.
        freeTries = lostAt - servedAt >= MIN_BACKOFF ? addresses.length : 0;
        this.#tell("disconnect", error);
      }
      if (!everServed) continue;
      const outage = performance.now() - lostAt;
      if (outage >= patience) return error;
      // The wait grows slowly enough for a load balancer to get several tries in the first second.
      if (freeTries > 0) freeTries--;
      else await this.#sleep(jittered(Math.min(Math.max(outage / 4, MIN_BACKOFF), MAX_BACKOFF)));
    }
    return undefined;
  }

  /** @type {(time: number) => Promise<void>} */
  #sleep(time) {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, this.#closed ? 0 : time);
      this.#interrupt = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  async #request() {
    const { token, exact } = this.#options;
    const subscribe = {
      token: typeof token === "function" ? await token() : token,
      encoding: exact ? "ENCODING_COMPACT_EXACT" : "ENCODING_COMPACT",
      selection: this.#selections.current,
      parts: true,
      seenTick: this.#mirror?.tick,
      seenHistory: this.#mirror?.history,
      seenWorld: this.#welcome.world,
    };
    this.#inputs.noteToken(subscribe.token ?? "");
    const message = toJSON({ subscribe });
    const refusal = unreadable(message);
    if (refusal) throw refusal;
    return message;
  }

  /**
   * Holds one connection, and returns why it ended.
   * @param {string} address
   * @param {() => void} served Called after the connection's first frame.
   * @returns {Promise<unknown>}
   */
  async #serve(address, served) {
    const request = await this.#request().catch((error) => (this.#mirror ? unavailable(`cannot get a token: ${error}`) : Promise.reject(error)));
    if (typeof request !== "string" || this.#closed) return request;
    const resumed = this.#mirror !== undefined;
    const attempt = new AbortController();
    this.#interrupt = () => attempt.abort();
    const opened = this.#dialer && (await this.#dialer.open(address, attempt));
    if (this.#closed) return opened?.close();
    /** @type {WebSocket} */
    const socket = opened ?? new (this.#options.WebSocket ?? WebSocket)(`${baseURL(address).replace(/^http/, "ws")}/ws`);
    return new Promise((resolve) => {
      this.#interrupt = this.#connections.hold({
        socket,
        open: opened !== undefined,
        address,
        request,
        resumed,
        onMessage: (message) => this.#hear(socket, message),
        onFrame: (parts, first) => {
          this.#apply(parts, first && resumed);
          if (first) served();
        },
        onEnd: (reason) => {
          this.#socket = undefined;
          this.#interrupt = () => {};
          resolve(reason);
        },
      });
    });
  }

  /** @type {(socket: WebSocket, message: any) => void} */
  #hear(socket, { welcome, refusal, closed }) {
    if (closed) throw new ThrongError(closed);
    if (welcome) this.#resume(socket, welcome);
    if (refusal) {
      const error = new ThrongError(refusal);
      this.#inputs.pending = this.#inputs.pending.filter(({ sequence }) => sequence !== error.sequence);
      this.#selections.noteRefused(refusal.revision);
      this.#tell("refusal", error);
    }
  }

  /**
   * Makes a socket the current one, and sends again all that may have been lost.
   * @type {(socket: WebSocket, welcome: Record<string, string>) => void}
   */
  #resume(socket, { node = "", world = "", schema = "", entity = "", received = "0" }) {
    if (this.#mirror && (world !== this.#welcome.world || schema !== this.#welcome.schema)) {
      this.#mirror.restart(schema);
      // Inputs are sent as JSON, by name, so under a new schema the node takes or refuses each.
      if (world !== this.#welcome.world) this.#inputs.pending = [];
      for (const pending of this.#inputs.pending) {
        const { input } = JSON.parse(pending.message).command;
        pending.message = toJSON({ command: { input: { ...input, value: this.#fit(input.name, input.value) } } });
      }
    }
    this.#mirror ??= new Mirror(schema, this.#options.types);
    this.clock.tickRate = this.#mirror.schema.tick_rate;
    this.#socket = socket;
    this.#welcome = { node, world, schema, entity };
    this.#inputs.sequence = Math.max(this.#inputs.sequence, Number(received));
    const doubtful = this.#inputs.enterSession();

    this.#selections.resume();
    for (const input of this.#inputs.pending) this.#sendInput(input);
    if (this.#leaving) this.leave();
    for (const refusal of doubtful) this.#tell("refusal", refusal);
  }

  /** @type {(parts: Uint8Array[], afterGap: boolean) => void} */
  #apply(parts, afterGap) {
    const frame = this.mirror.apply(parts);
    frame.eventsMissed ||= afterGap;
    this.clock.observe(frame.tick);
    const { pending, settled } = this.#inputs;
    frame.applied = Math.max(frame.applied, settled);
    while (pending.length > 0 && pending[0].sequence <= frame.applied) pending.shift();
    this.#selections.noteTaken(frame.revision);
    this.mirror.selection = this.#selections.current;
    for (const predictor of this.#predictors) guarded((inputs) => predictor.reconcile(inputs), pending);

    for (const entity of frame.left) this.#tell("leave", entity);
    for (const entity of frame.entered) this.#tell("enter", entity);
    if (this.#listeners.get("update")?.size) for (const entity of frame.updated) this.#tell("update", entity);
    for (const event of frame.events) this.#tell("event", event);
    this.#tell("frame", frame);
  }
}
