import { operate } from "./api.js";

/** @import { Camera } from "./camera.js" */

/** @typedef {{label: string, color: string, points: number[]}} Shape A point or a line, as X and Y in turn. */
/** @typedef {{lines: {label: string, text: string}[], shapes: Shape[]}} Explanation */

/**
 * Fills in the zero values that protobuf's JSON leaves out.
 * @param {{lines?: {label?: string, text?: string}[], shapes?: {label?: string, color?: number, points: number[]}[]}} [message]
 * @returns {Explanation}
 */
export function readExplanation({ lines = [], shapes = [] } = {}) {
  return {
    lines: lines.map(({ label = "", text = "" }) => ({ label, text })),
    shapes: shapes.map(({ label = "", color = 0, points }) => ({ label, color: `#${color.toString(16).padStart(6, "0")}`, points })),
  };
}

/** What the simulation draws over its scenery, such as gates with their state. */
export class Overlays {
  #shown = readExplanation();
  #room = "";
  #asked = "";
  #absent = false;

  /** Forgets what is known, since the world or its build may be another. */
  reset() {
    this.#shown = readExplanation();
    this.#asked = "";
    this.#absent = false;
  }

  /** @param {string} room Returns its overlays, and never those of the room that was shown before. */
  of(room) {
    return room === this.#room ? this.#shown : readExplanation();
  }

  /**
   * A question costs the world an entry in its log, so none is asked if the answer is known.
   * @param {number} tick
   * @param {Camera} camera
   * @param {string} room
   */
  async refresh(tick, camera, room) {
    const { minX, minY, maxX, maxY } = camera.box;
    const request = { box: [minX, minY, maxX, maxY], room };
    const asked = JSON.stringify([tick, request]);
    if (this.#absent || asked === this.#asked) return;
    // A failure is the node's, and the status shows it.
    const reply = await operate("GetOverlays", request).catch(() => undefined);
    if (!reply) return;
    this.#absent = !reply.overlays;
    this.#asked = JSON.stringify([Number(reply.tick ?? 0), request]);
    this.#room = room;
    this.#shown = readExplanation(reply.overlays);
  }
}
