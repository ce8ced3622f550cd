const SMOOTHING = 0.05;
const MAX_ERROR_SECONDS = 0.5;

/** Turns the uneven arrival of frames into a time to draw at, which runs evenly and never goes back. */
export class Clock {
  // At the time origin, the world is thought to have been at the tick base.
  #origin = NaN;
  #base = 0;
  #newest = 0;
  #drawn = 0;

  /**
   * @param {number} tickRate In ticks a second.
   * @param {number} [delay] How far drawing stays behind the frames, in milliseconds. Two or three frames' time hides most jitter.
   */
  constructor(tickRate, delay = 100) {
    this.tickRate = tickRate;
    this.delay = delay;
  }

  /** What tick() last returned: the moment on the screen, for an input to carry. */
  get drawn() {
    return this.#drawn;
  }

  /**
   * Tells the clock of a frame. A client does this for its own.
   * @param {number} tick
   * @param {number} [now] In milliseconds.
   */
  observe(tick, now = performance.now()) {
    if (tick < this.#newest) this.#drawn = 0; // another history
    let expected = this.#base + ((now - this.#origin) / 1000) * this.tickRate;
    if (!(Math.abs(tick - expected) <= MAX_ERROR_SECONDS * this.tickRate)) expected = tick;
    this.#origin = now;
    this.#base = expected + SMOOTHING * (tick - expected);
    this.#newest = tick;
  }

  /**
   * Returns the tick to draw, with a fraction.
   * @param {number} [now] In milliseconds.
   */
  tick(now = performance.now()) {
    const tick = this.#base + ((now - this.#origin - this.delay) / 1000) * this.tickRate;
    if (tick > this.#drawn) this.#drawn = Math.min(tick, this.#newest);
    return this.#drawn;
  }
}
