import { address, callWorld } from "./api.js";
import { connect } from "/client/index.js";
import { byId, control, press, setText, toast } from "./dom.js";

/** @import { Client, Schema } from "/client/index.js" */

/** @type {Record<string, [number, number] | undefined>} By the place of a key, so WASD works on any layout. */
export const DIRECTIONS = {
  ArrowUp: [0, 1], ArrowLeft: [-1, 0], ArrowDown: [0, -1], ArrowRight: [1, 0],
  KeyW: [0, 1], KeyA: [-1, 0], KeyS: [0, -1], KeyD: [1, 0],
};

const IDLE_HINT = "Join the world as a player, and walk with the keyboard.";

/** @param {Schema["inputs"][number]} input Returns the names of its two axes, if it is a direction. */
const axesOf = ({ type }) => [["x", "y"], ["dx", "dy"]].find((axes) => axes.every((axis) => type.fields?.some((field) => field.name === axis)));

/**
 * Plays in any simulation that admits players. The first player input with the fields x and y gets
 * the direction of the keys that are held, and the first other one is sent by the space bar.
 */
export class Player {
  name = "";
  /** Is told when the player is in the world. */
  onJoin = () => {};
  /** @type {Client | undefined} */
  #client;
  #walk = "";
  /** @type {string[]} */
  #axes = [];
  #action = "";
  /** @type {Set<string>} */
  #held = new Set();
  #standing = true;

  constructor() {
    setText("play-hint", IDLE_HINT);
    // The name is the player's key, and a second login under a key takes the first one's player.
    control("player-name").value = `visitor-${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`;
    // A button keeps the focus after a click, and would take the space bar. One that is pressed by a key may keep it.
    window.addEventListener("click", ({ target, detail }) => {
      if (this.#client && detail > 0 && target instanceof HTMLButtonElement) byId("map").focus({ preventScroll: true });
    });
    byId("join").onsubmit = (event) => {
      event.preventDefault();
      press("join-button", async () => (this.#client ? this.#client.leave() : this.#join(control("player-name").value)));
    };
    window.addEventListener("keydown", (event) => {
      const typing = event.target instanceof HTMLElement && event.target.matches("input:not([type=checkbox]), select");
      const forButton = event.code === "Space" && event.target instanceof HTMLButtonElement;
      if (typing || forButton || event.ctrlKey || event.metaKey || event.altKey) return;
      if (this.#press(event.code, event.repeat)) event.preventDefault();
    });
    window.addEventListener("keyup", (event) => this.#held.delete(event.code));
    window.addEventListener("blur", () => this.#held.clear());
    for (const button of byId("pad").querySelectorAll("button")) {
      const key = button.dataset.key ?? "";
      button.onpointerdown = () => this.#press(key, false);
      button.onpointerup = button.onpointerleave = button.onpointercancel = () => this.#held.delete(key);
    }
  }

  /** The ID of the player's entity, or "". */
  get entity() {
    return this.#client?.entity ?? "";
  }

  /** Where the player's own subscription last saw it. */
  get position() {
    return this.#client?.mirror.entities.get(this.entity)?.position;
  }

  /** @param {string} name */
  async #join(name) {
    if (byId("state").dataset.state !== "running") throw new Error("A player can join only while the world runs.");
    const { token } = await callWorld("Admit", { key: name });
    const client = await connect({ addresses: [address], token, webTransport: false });
    const { inputs } = client.mirror.schema;
    const walk = inputs.find(axesOf);
    this.#walk = walk?.name ?? "";
    this.#axes = (walk && axesOf(walk)) ?? [];
    this.#action = inputs.find((input) => !axesOf(input))?.name ?? "";
    // One input a frame: nothing piles up while the world is paused or slow.
    client.on("frame", () => this.#steer());
    client.on("refusal", toast);
    client.on("close", (reason) => {
      if (reason) toast(reason);
      this.#show(undefined);
    });
    this.name = name;
    this.#show(client);
    byId("map").focus();
    this.onJoin();
  }

  /** @param {Client | undefined} client */
  #show(client) {
    this.#client = client;
    this.#held.clear();
    control("player-name").disabled = Boolean(client);
    byId("pad").hidden = !client;
    setText("join-button", client ? "Leave" : "Join");
    const keys = [this.#walk && `Arrow keys or WASD: ${this.#walk}.`, this.#action && `Space: ${this.#action}.`];
    setText("play-hint", client ? keys.join(" ") : IDLE_HINT);
  }

  /** @type {(key: string, repeat: boolean) => boolean} Returns whether the key is one of the player's. */
  #press(key, repeat) {
    if (!this.#client || !(DIRECTIONS[key] || key === "Space")) return false;
    if (repeat) return true;
    if (key === "Space") {
      if (this.#action) this.#client.send(this.#action);
    } else {
      this.#held.add(key);
      this.#steer();
    }
    return true;
  }

  #steer() {
    let [x, y] = [0, 0];
    for (const key of this.#held) {
      x += DIRECTIONS[key]?.[0] ?? 0;
      y += DIRECTIONS[key]?.[1] ?? 0;
    }
    const length = Math.hypot(x, y);
    if (!this.#client || !this.#walk || this.#client.pending > 3 || (length === 0 && this.#standing)) return;
    this.#client.send(this.#walk, { [this.#axes[0]]: x / (length || 1), [this.#axes[1]]: y / (length || 1) });
    this.#standing = length === 0;
  }
}
