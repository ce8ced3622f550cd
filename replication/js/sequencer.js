// Carries messages once and in order over datagrams and a stream. docs/wire.md has the format.

/** The most bytes of messages in a datagram. */
const MAX_WINDOW = 1000;
const MAX_MESSAGE = 2 ** 30;
// In milliseconds: the wait before a datagram is repeated, and before its messages move to the stream.
export const REPEAT_TIME = 60;
const GAP_TIME = 500;

/**
 * Text or binary, as on a WebSocket. An empty text is a ping: it is acknowledged, and not delivered.
 * @typedef {{data: Uint8Array, binary: boolean}} Message
 */

const malformed = () => new Error("malformed datagram or record");

/** @param {number} value */
function varint(value) {
  const bytes = [];
  for (; value >= 128; value = Math.floor(value / 128)) bytes.push(128 + (value % 128));
  return [...bytes, value];
}

/** @param {ArrayLike<number>[]} pieces */
function join(pieces) {
  const joined = new Uint8Array(pieces.reduce((size, piece) => size + piece.length, 0));
  let at = 0;
  for (const piece of pieces) {
    joined.set(piece, at);
    at += piece.length;
  }
  return joined;
}

/** @param {Message} message */
const encode = ({ data, binary }) => [varint(2 * data.length + Number(binary)), data];

/** Reads numbers and messages. Each method returns undefined if the bytes end too soon. */
class Reader {
  at = 0;
  /** How many bytes there must be for the last message that was cut off. */
  needed = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  get done() {
    return this.at === this.bytes.length;
  }

  number() {
    for (let value = 0, scale = 1; !this.done; scale *= 128) {
      const byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
      if (scale > 2 ** 49 || !Number.isSafeInteger(value)) throw malformed();
      if (byte < 128) return value;
    }
    return undefined;
  }

  /** @returns {Message | undefined} */
  message() {
    const header = this.number();
    if (header === undefined) return undefined;
    const size = Math.floor(header / 2);
    if (size > MAX_MESSAGE) throw malformed();
    this.needed = this.at + size;
    if (this.needed > this.bytes.length) return undefined;
    return { data: this.bytes.subarray(this.at, (this.at += size)), binary: header % 2 === 1 };
  }
}

/** One end of the protocol. It does no I/O and reads no clock. */
export class Sequencer {
  #sent = 0;
  /** How many messages the peer has acknowledged. */
  acked = 0;
  /** @type {(Message & {since: number})[]} The last messages sent, which go in every datagram. */
  #window = [];
  /** When the window goes out next. */
  #due = 0;
  /** @type {ArrayLike<number>[]} What waits for the stream. */
  #records = [];

  #received = 0;
  #ackOwed = false;
  /** The newest datagram, which may have to wait for the stream. */
  #early = { first: 0, messages: /** @type {Message[]} */ ([]) };
  /** The start of a record, and how many bytes it lacks at least. */
  #partial = { pieces: /** @type {Uint8Array[]} */ ([]), missing: 0 };
  #deliver;

  /** @param {(message: Message) => void} deliver */
  constructor(deliver) {
    this.#deliver = deliver;
  }

  /** Whether poll must be called again after REPEAT_TIME. */
  get waiting() {
    return this.#window.length > 0;
  }

  get #first() {
    return this.#sent - this.#window.length;
  }

  /** @type {(message: Message, now: number) => void} */
  add(message, now) {
    const size = message.data.length + 2;
    if (this.#window.reduce((sum, { data }) => sum + data.length + 2, size) > MAX_WINDOW) this.spill();
    this.#window.push({ ...message, since: now });
    this.#sent++;
    this.#due = now;
    if (size > MAX_WINDOW) this.spill();
  }

  /** Moves the whole window to the stream, which therefore never shows a gap. */
  spill() {
    this.#window.forEach((message, i) => this.#records.push(varint(this.#first + i), ...encode(message)));
    this.#window = [];
  }

  /**
   * Returns what to send now.
   * @param {number} now
   * @returns {{datagram?: Uint8Array, stream?: Uint8Array}}
   */
  poll(now) {
    if (this.waiting && now - this.#window[0].since >= GAP_TIME) this.spill();
    const stream = this.#records.length > 0 ? join(this.#records.splice(0)) : undefined;
    const withWindow = this.waiting && now >= this.#due;
    if (!withWindow && !this.#ackOwed) return { stream };
    this.#ackOwed = false;
    if (withWindow) this.#due = now + REPEAT_TIME;
    const window = withWindow ? [varint(this.#first), ...this.#window.flatMap(encode)] : [];
    return { stream, datagram: join([varint(this.#received), ...window]) };
  }

  /** @param {Uint8Array} bytes */
  hearDatagram(bytes) {
    const reader = new Reader(bytes);
    const acked = reader.number();
    const first = reader.done ? 0 : reader.number();
    if (acked === undefined || first === undefined || acked > this.#sent) throw malformed();
    const messages = [];
    while (!reader.done) {
      const message = reader.message();
      if (!message) throw malformed();
      messages.push(message);
    }
    this.acked = Math.max(this.acked, acked);
    this.#window.splice(0, this.acked - this.#first);
    if (messages.length === 0) return;
    if (first + messages.length > this.#early.first + this.#early.messages.length) this.#early = { first, messages };
    this.#take({ first, messages });
    this.#take(this.#early);
  }

  /** @param {Uint8Array} bytes The next of the stream, cut anywhere. */
  hearStream(bytes) {
    this.#partial.pieces.push(bytes);
    this.#partial.missing -= bytes.length;
    if (this.#partial.missing > 0) return;
    const reader = new Reader(join(this.#partial.pieces));
    for (;;) {
      const start = reader.at;
      const number = reader.number();
      const message = reader.message();
      if (number === undefined || !message) {
        this.#partial = { pieces: [reader.bytes.slice(start)], missing: reader.needed - reader.bytes.length };
        return;
      }
      if (number > this.#received) throw malformed();
      this.#take({ first: number, messages: [message] });
      this.#take(this.#early);
    }
  }

  /**
   * Delivers what is new in a batch, unless there is a gap before it.
   * @param {{first: number, messages: Message[]}} batch
   */
  #take({ first, messages }) {
    this.#ackOwed = true; // A repeat may mean that the last acknowledgement was lost.
    while (first <= this.#received && this.#received < first + messages.length) {
      const message = messages[this.#received++ - first];
      if (message.binary || message.data.length > 0) this.#deliver(message);
    }
  }
}
