import { toJSON } from "./api.js";

/** @import { Selection } from "./client.js" */

/** The fewest milliseconds between two selections on a connection. */
const SELECT_PERIOD = 50;

/** A client's selection, and the changes to it that a node has yet to get or to answer. */
export class Selections {
  /** @type {{revision: number, selection: Selection}[]} The last that a node has taken, then those it has yet to answer. */
  #sent;
  #revision = 0;
  /** @type {Selection | undefined} */
  #unsent;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #socket;

  /**
   * @param {Selection} selection
   * @param {() => {send: (message: string) => void} | undefined} socket Gives the socket, while there is one.
   */
  constructor(selection, socket) {
    this.#sent = [{ revision: 0, selection }];
    this.#socket = socket;
  }

  /** The last that a node has taken. */
  get current() {
    return this.#sent[0].selection;
  }

  /** @param {Selection} selection It replaces any that is not sent yet. */
  change(selection) {
    this.#unsent = selection;
    if (this.#timer === undefined) this.#send();
  }

  /** @param {number} revision That of a frame. */
  noteTaken(revision) {
    while (this.#sent.length > 1 && this.#sent[1].revision <= revision) this.#sent.shift();
  }

  /** @param {number | undefined} revision That of a refusal. */
  noteRefused(revision) {
    this.#sent = this.#sent.filter((sent, i) => i === 0 || sent.revision !== revision);
  }

  /** Sends the latest change again, on a connection that has subscribed with the current selection. */
  resume() {
    const [taken, ...unanswered] = this.#sent;
    this.#sent = [{ revision: 0, selection: taken.selection }];
    this.#revision = 0;
    this.#unsent ??= unanswered.at(-1)?.selection;
    this.#send();
  }

  stop() {
    clearTimeout(this.#timer);
  }

  #send() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const selection = this.#unsent;
    const socket = this.#socket();
    if (!selection || !socket) return;
    this.#unsent = undefined;
    this.#sent.push({ revision: ++this.#revision, selection });
    socket.send(toJSON({ command: { select: selection } }));
    this.#timer = setTimeout(() => this.#send(), SELECT_PERIOD);
  }
}
