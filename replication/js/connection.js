import { toJSON, unavailable } from "./api.js";
import { continues } from "./frame.js";

// All in milliseconds.
const DIAL_TIME = 3000;
const WELCOME_TIME = 15000;
const QUIET_TIME = 2000;
const PING_TIME = 5000;
// A WebSocket shows nothing of a message until it has all of it, so a large frame on a slow link looks like silence.
// This is a little longer than a node itself waits for a client.
const FRAME_TIME = 45_000;

/**
 * @typedef {object} Connection
 * @property {WebSocket} socket
 * @property {boolean} open Whether the socket is open already.
 * @property {string} address
 * @property {string} request The message that subscribes.
 * @property {boolean} resumed Whether an earlier connection has been welcomed.
 * @property {(message: any) => void} onMessage If it throws, the connection ends with that reason.
 * @property {(parts: Uint8Array[], first: boolean) => void} onFrame The same holds here.
 * @property {(reason: unknown) => void} onEnd
 */

/** Holds a client's connections, one at a time. It pings a quiet node, and gives up on a silent one. */
export class Connections {
  /** How long a pong may take. It grows with each connection that ends in silence, in case a large frame is the cause. */
  #pingTime = PING_TIME;

  /**
   * Subscribes, and passes on what arrives.
   * @param {Connection} connection
   * @returns {() => void} Ends it.
   */
  hold({ socket, open, address, request, resumed, onMessage, onFrame, onEnd }) {
    let first = true;
    /** @type {Uint8Array[]} */
    const parts = [];
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let timer;
    /** @type {(time: number, action: () => void) => void} */
    const after = (time, action) => {
      clearTimeout(timer);
      timer = setTimeout(action, time);
    };
    /** @param {unknown} reason */
    const end = (reason) => {
      clearTimeout(timer);
      socket.onopen = socket.onmessage = socket.onclose = null;
      socket.onerror = () => {};
      socket.close();
      onEnd(reason);
    };
    const silent = () => {
      if (!first) this.#pingTime = Math.min(2 * this.#pingTime, FRAME_TIME);
      end(unavailable(`${address} does not answer`));
    };
    const ping = () => {
      socket.send(toJSON({ command: { ping: true } }));
      after(first ? FRAME_TIME : this.#pingTime, silent);
    };
    const subscribe = () => {
      socket.send(request);
      if (resumed) after(WELCOME_TIME, silent);
      else clearTimeout(timer);
    };

    socket.binaryType = "arraybuffer";
    after(DIAL_TIME, silent);
    socket.onerror = socket.onclose = () => {
      if (!first) this.#pingTime = PING_TIME;
      end(unavailable(first ? `cannot reach ${address}` : `the connection to ${address} is lost`));
    };
    if (open) subscribe();
    else socket.onopen = subscribe;
    socket.onmessage = ({ data }) => {
      after(QUIET_TIME, ping);
      try {
        if (typeof data === "string") return onMessage(JSON.parse(data));
        const part = new Uint8Array(data);
        parts.push(part);
        if (continues(part)) return;
        onFrame(parts.splice(0), first);
        first = false;
      } catch (error) {
        end(error);
      }
    };
    return () => end(undefined);
  }
}
