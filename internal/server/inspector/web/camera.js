/** @typedef {{x: number, y: number}} Point */
/** @typedef {{minX: number, minY: number, maxX: number, maxY: number}} Box */

// How far a pointer may move, in pixels, and still click.
const CLICK_SLACK = 5;
const FIT = 0.94;

/** Which part of the world a canvas shows, and the gestures that change it. Y points up. */
export class Camera {
  /** The centre, in the world's units. */
  x = 0;
  y = 0;
  /** Pixels a unit. */
  scale = 1;
  /** The canvas's size in CSS pixels. */
  width = 1;
  height = 1;
  /** @type {(point: Point) => void} Gets a click, in the world's units. */
  onClick = () => {};
  /** Is told when the user moves the centre. */
  onPan = () => {};

  #canvas;
  #world = { width: 1, height: 1 };
  /** Whether the whole world stays in view as the canvas changes size. */
  #fitted = true;
  /** @type {Map<number, Point>} */
  #pointers = new Map();
  #travel = 0;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#canvas = canvas;
    new ResizeObserver(() => this.#resize()).observe(canvas);
    canvas.addEventListener("pointerdown", (event) => this.#press(event));
    canvas.addEventListener("pointermove", (event) => this.#drag(event));
    canvas.addEventListener("pointerup", (event) => this.#release(event));
    canvas.addEventListener("pointercancel", (event) => this.#pointers.delete(event.pointerId));
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), { x: event.offsetX, y: event.offsetY });
    }, { passive: false });
  }

  /** @param {number} x */
  screenX(x) {
    return (x - this.x) * this.scale + this.width / 2;
  }

  /** @param {number} y */
  screenY(y) {
    return (this.y - y) * this.scale + this.height / 2;
  }

  /** @param {Point} pixel */
  toWorld({ x, y }) {
    return { x: this.x + (x - this.width / 2) / this.scale, y: this.y - (y - this.height / 2) / this.scale };
  }

  /** @returns {Box} What the canvas shows. */
  get box() {
    const halfWidth = this.width / 2 / this.scale;
    const halfHeight = this.height / 2 / this.scale;
    return { minX: this.x - halfWidth, minY: this.y - halfHeight, maxX: this.x + halfWidth, maxY: this.y + halfHeight };
  }

  get #fittingScale() {
    return FIT * Math.min(this.width / this.#world.width, this.height / this.#world.height);
  }

  /** @param {{width: number, height: number}} [world] */
  fit(world = this.#world) {
    this.#world = world;
    this.#fitted = true;
    this.x = world.width / 2;
    this.y = world.height / 2;
    this.scale = this.#fittingScale;
  }

  /**
   * @param {number} factor
   * @param {Point} [pixel] The place that stays where it is.
   */
  zoom(factor, pixel = { x: this.width / 2, y: this.height / 2 }) {
    const before = this.toWorld(pixel);
    this.scale = Math.min(Math.max(this.scale * factor, this.#fittingScale / 4), Math.max(200, this.#fittingScale * 50));
    const after = this.toWorld(pixel);
    this.centre({ x: this.x + before.x - after.x, y: this.y + before.y - after.y });
  }

  /** @param {Point} point */
  centre({ x, y }) {
    this.#fitted = false;
    this.x = x;
    this.y = y;
  }

  /** @type {(right: number, down: number) => void} Drags the world by some pixels. */
  pan(right, down) {
    this.centre({ x: this.x - right / this.scale, y: this.y + down / this.scale });
    this.onPan();
  }

  #resize() {
    this.width = Math.max(1, this.#canvas.clientWidth);
    this.height = Math.max(1, this.#canvas.clientHeight);
    if (this.#fitted) this.fit();
  }

  /** @param {PointerEvent} event */
  #press(event) {
    if (event.button !== 0) return;
    this.#canvas.setPointerCapture(event.pointerId);
    this.#travel = this.#pointers.size > 0 ? Infinity : 0;
    this.#pointers.set(event.pointerId, { x: event.offsetX, y: event.offsetY });
  }

  /** @param {PointerEvent} event */
  #drag(event) {
    const from = this.#pointers.get(event.pointerId);
    if (!from) return;
    const to = { x: event.offsetX, y: event.offsetY };
    const other = [...this.#pointers.values()].find((pointer) => pointer !== from);
    this.#pointers.set(event.pointerId, to);
    this.#travel += Math.hypot(to.x - from.x, to.y - from.y);
    if (other) {
      const spread = (/** @type {Point} */ p) => Math.max(1, Math.hypot(p.x - other.x, p.y - other.y));
      this.zoom(spread(to) / spread(from), other);
    } else if (this.#travel > CLICK_SLACK) {
      this.pan(to.x - from.x, to.y - from.y);
    }
  }

  /** @param {PointerEvent} event */
  #release(event) {
    if (this.#pointers.delete(event.pointerId) && this.#travel <= CLICK_SLACK) {
      this.onClick(this.toWorld({ x: event.offsetX, y: event.offsetY }));
    }
  }
}
