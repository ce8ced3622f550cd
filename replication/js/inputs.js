import { ThrongError } from "./error.js";

/**
 * Reads what a token says about its session. Checking it is left to the node.
 * @param {string} token
 * @returns {{session?: string, replaced?: string, applied?: string}}
 */
function claimsOf(token) {
  try {
    return JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))) ?? {};
  } catch {
    return {};
  }
}

/**
 * A player's inputs that are not yet seen applied. It keeps each applied once when a new token
 * brings a new session, which has no memory of what the old one received.
 */
export class Inputs {
  /** @type {{sequence: number, message: string}[]} */
  pending = [];
  /** The last sequence that was given out. */
  sequence = 0;
  /** The last input that a connection has carried. */
  sent = 0;
  /** The last input that an earlier session has dealt with. */
  settled = 0;
  /** The session of the last connection, and that of the last token. */
  #session = "";
  #next = "";
  /** @type {number | undefined} The last input that the session applied, once a token has said that it was replaced. */
  #applied;

  /** @param {string} token */
  noteToken(token) {
    const { session = "", replaced, applied = "0" } = claimsOf(token);
    this.#next = session;
    if (replaced === this.#session) this.#applied = Number(applied);
  }

  /**
   * Starts a connection with the last token, and keeps only the inputs that no earlier session can have applied.
   * @returns {ThrongError[]} The refusals of those whose fate is not known.
   */
  enterSession() {
    if (this.#next === this.#session) return [];
    const last = this.#applied ?? this.sent;
    const doubtful = this.#applied === undefined ? this.pending.filter(({ sequence }) => sequence <= last) : [];
    this.settled = Math.max(this.settled, last);
    this.pending = this.pending.filter(({ sequence }) => sequence > last);
    this.#session = this.#next;
    this.#applied = undefined;
    this.sent = 0;
    return doubtful.map(({ sequence }) => new ThrongError({ code: "aborted", reason: "over", sequence, message: "the session ended, and may or may not have applied this input" }));
  }
}
