import { freshContext, milliseconds } from "./dom.js";
import { HOT, MUTED } from "./palette.js";

const SAMPLES = 120;

/** The median and the 99th percentile of the tick time, over the last minute or so of running. */
export class Chart {
  #canvas;
  /** @type {{p50Ms: number, p99Ms: number}[]} */
  #samples = [];

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#canvas = canvas;
  }

  /** @param {{p50Ms: number, p99Ms: number}} sample */
  add(sample) {
    this.#samples = [...this.#samples.slice(1 - SAMPLES), sample];
  }

  /** @param {number} budget The time that a tick has, in milliseconds. */
  draw(budget) {
    const context = freshContext(this.#canvas);
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    const top = 1.15 * Math.max(budget / 8, ...this.#samples.map(({ p99Ms }) => p99Ms));
    const y = (/** @type {number} */ ms) => height - 1 - (ms / top) * (height - 18);
    const step = width / Math.max(1, this.#samples.length - 1);

    for (const [series, color] of /** @type {const} */ ([["p99Ms", "#b58cff"], ["p50Ms", "#5aa9ff"]])) {
      context.beginPath();
      this.#samples.forEach((sample, i) => context.lineTo(i * step, y(sample[series])));
      context.strokeStyle = color;
      context.lineWidth = 1.5;
      context.stroke();
      context.lineTo(width, height);
      context.lineTo(0, height);
      context.fillStyle = `${color}22`;
      if (this.#samples.length > 1) context.fill();
      context.fillStyle = color;
      context.fillText(series === "p50Ms" ? "median" : "p99", series === "p50Ms" ? 0 : 50, 10);
    }
    context.fillStyle = budget < top ? HOT : MUTED;
    if (budget < top) for (let x = 0; x < width; x += 7) context.fillRect(x, y(budget), 4, 1);
    context.textAlign = "right";
    context.fillText(`budget ${milliseconds(budget)}`, width, 10);
    context.textAlign = "left";
  }
}
