/** What the player is holding down, and where the mouse is. */
export class Controls {
  /** @type {Set<string>} */
  #held = new Set();
  /** @type {Set<string>} Presses that nothing has acted on yet. One may be over before the next picture. */
  #pressed = new Set();
  /** In pixels of the page. */
  pointer = { x: 0, y: 0 };

  /** @param {HTMLElement} field */
  constructor(field) {
    addEventListener("keydown", ({ code, repeat, target }) => repeat || target instanceof HTMLInputElement || this.#press(code));
    addEventListener("keyup", ({ code }) => this.#held.delete(code));
    field.addEventListener("pointerdown", () => this.#press("Mouse"));
    addEventListener("pointerup", () => this.#held.delete("Mouse"));
    addEventListener("pointermove", ({ clientX, clientY }) => (this.pointer = { x: clientX, y: clientY }));
    addEventListener("blur", () => this.#held.clear());
  }

  /** @param {string} code */
  #press(code) {
    this.#held.add(code);
    this.#pressed.add(code);
  }

  /** @param {string[]} codes */
  holds(...codes) {
    return codes.some((code) => this.#held.has(code));
  }

  /**
   * Reports each press once.
   * @param {string} code
   */
  took(code) {
    return this.#pressed.delete(code);
  }

  get direction() {
    return {
      x: Number(this.holds("KeyD", "ArrowRight")) - Number(this.holds("KeyA", "ArrowLeft")),
      y: Number(this.holds("KeyS", "ArrowDown")) - Number(this.holds("KeyW", "ArrowUp")),
    };
  }
}
