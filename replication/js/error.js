/** A node's refusal, or the loss of a connection. */
export class ThrongError extends Error {
  /** @param {{code?: string, message?: string, reason?: string, sequence?: string | number}} refusal */
  constructor({ code = "unknown", message = code, reason = "", sequence = 0 }) {
    super(message);
    this.name = "ThrongError";
    /** A Connect error code, such as "unauthenticated". */
    this.code = code;
    /** Why a session is over: "left", "kicked", "replaced", "timeout", "destroyed", "reconnected" or "over". */
    this.reason = reason;
    /** The sequence of a refused input, or 0. */
    this.sequence = Number(sequence);
  }

  /** Whether trying again, perhaps on another node, could end otherwise. */
  get temporary() {
    return ["unavailable", "resource_exhausted", "canceled", "deadline_exceeded"].includes(this.code);
  }
}
