import { baseURL } from "./api.js";
import { REPEAT_TIME, Sequencer } from "./sequencer.js";

// All in milliseconds.
const OPEN_TIME = 2000;
/** How long an address at which WebTransport has failed gets a WebSocket at once. */
const FALLBACK_TIME = 60_000;
/** A socket pings in each period in which it has heard nothing, and gives up after MAX_SILENT_PERIODS. */
const PING_PERIOD = 500;
const MAX_SILENT_PERIODS = 6;

const PING = { data: new Uint8Array(0), binary: false };
const encoder = new TextEncoder();
const decoder = new TextDecoder();
const ignore = () => {};

/** Opens WebTransport sessions, and remembers where that does not work. */
export class Dialer {
  /** @type {Map<string, number>} */
  #failedAt = new Map();

  /**
   * Returns an open socket, or nothing if the caller should use a WebSocket.
   * @param {string} address
   * @param {AbortController} attempt Aborting it gives up.
   */
  async open(address, attempt) {
    if (performance.now() - (this.#failedAt.get(address) ?? -Infinity) < FALLBACK_TIME) return undefined;
    const timer = setTimeout(() => attempt.abort(), OPEN_TIME);
    let reached = false;
    try {
      const url = new URL(`${baseURL(address).replace(/^ws/, "http")}/webtransport`);
      // A redirection could lead away from TLS.
      const response = await fetch(url, { signal: attempt.signal, redirect: "error" });
      reached = true;
      if (response.status !== 200) throw new Error("the node does not offer WebTransport");
      /** @type {{hashes: string[]}} */
      const { hashes } = await response.json();
      const serverCertificateHashes = hashes.map((hash) => ({ algorithm: "sha-256", value: Uint8Array.from(atob(hash), (c) => c.charCodeAt(0)) }));
      const port = url.port || (url.protocol === "https:" ? 443 : 80);
      const session = new WebTransport(`https://${url.hostname}:${port}${url.pathname}`, hashes.length > 0 ? { serverCertificateHashes } : {});
      return await new DatagramSocket(session).open(attempt.signal);
    } catch {
      // A node that is down says nothing about its UDP port.
      if (reached) this.#failedAt.set(address, performance.now());
      return undefined;
    } finally {
      clearTimeout(timer);
    }
  }
}

/** A WebTransport session with as much of a WebSocket's shape as the client uses. */
export class DatagramSocket {
  /** @type {((event: {data: string | Uint8Array}) => void) | null} */
  onmessage = null;
  /** @type {(() => void) | null} */
  onclose = null;

  #session;
  #sequencer = new Sequencer(({ data, binary }) => this.onmessage?.({ data: binary ? data : decoder.decode(data) }));
  /** @type {{datagrams: WritableStreamDefaultWriter, stream: WritableStreamDefaultWriter} | undefined} */
  #writers;
  /** Called when the first datagram has come back. */
  #opened = ignore;
  #closed = false;
  #flushing = false;
  #silentPeriods = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #repeatTimer;
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #watchTimer;

  /** @param {WebTransport} session */
  constructor(session) {
    this.#session = session;
    session.closed.catch(ignore).then(() => this.close());
  }

  /**
   * Resolves once datagrams are known to pass.
   * @param {AbortSignal} signal
   * @returns {Promise<this>}
   */
  open(signal) {
    return new Promise((resolve, reject) => {
      this.#opened = () => resolve(this);
      this.onclose = () => reject(new Error("WebTransport does not connect"));
      signal.addEventListener("abort", () => this.close());
      this.#start().catch(() => this.close());
      if (signal.aborted) this.close();
    });
  }

  async #start() {
    await this.#session.ready;
    const stream = await this.#session.createBidirectionalStream();
    if (this.#closed) return;
    /** @type {WebTransportDatagramDuplexStream & {createWritable?: () => WritableStream}} */
    const datagrams = this.#session.datagrams;
    this.#writers = { datagrams: (datagrams.createWritable?.() ?? datagrams.writable).getWriter(), stream: stream.writable.getWriter() };
    this.#sequencer.add(PING, performance.now());
    this.#sequencer.spill(); // The node learns of the stream from its first bytes.
    this.#flushSoon();
    this.#watchTimer = setInterval(() => this.#watch(), PING_PERIOD);
    await Promise.race([
      this.#read(datagrams.readable, (bytes) => this.#sequencer.hearDatagram(bytes)),
      this.#read(stream.readable, (bytes) => this.#sequencer.hearStream(bytes)),
    ]);
    this.close();
  }

  /** @type {(readable: ReadableStream<Uint8Array>, hear: (bytes: Uint8Array) => void) => Promise<void>} */
  async #read(readable, hear) {
    const reader = readable.getReader();
    for (let { value } = await reader.read(); value && !this.#closed; { value } = await reader.read()) {
      this.#silentPeriods = 0;
      hear(value);
      if (this.#sequencer.acked > 0) this.#opened();
      this.#flushSoon();
    }
  }

  /** Notices that the node has gone, of which UDP gives no sign. It counts periods, so that a busy page is not taken for that. */
  #watch() {
    if (this.#silentPeriods >= MAX_SILENT_PERIODS) return this.close();
    if (this.#silentPeriods++ === 0) return;
    this.#sequencer.add(PING, performance.now());
    this.#flushSoon();
  }

  /** @param {string} text */
  send(text) {
    this.#sequencer.add({ data: encoder.encode(text), binary: false }, performance.now());
    this.#flushSoon();
  }

  /** All that one task sends shares a datagram with the acknowledgement. */
  #flushSoon() {
    if (this.#flushing) return;
    this.#flushing = true;
    queueMicrotask(() => this.#flush());
  }

  #flush() {
    this.#flushing = false;
    if (this.#closed || !this.#writers) return;
    const { datagram, stream } = this.#sequencer.poll(performance.now());
    // A failure ends the session, which the readers notice.
    if (stream) this.#writers.stream.write(stream).catch(ignore);
    if (datagram) this.#writers.datagrams.write(datagram).catch(ignore);
    clearTimeout(this.#repeatTimer);
    if (this.#sequencer.waiting) this.#repeatTimer = setTimeout(() => this.#flush(), REPEAT_TIME);
  }

  close() {
    if (this.#closed) return;
    this.#flush(); // What was sent last gets its one chance.
    this.#closed = true;
    clearTimeout(this.#repeatTimer);
    clearInterval(this.#watchTimer);
    this.#session.close();
    this.onclose?.();
  }
}
