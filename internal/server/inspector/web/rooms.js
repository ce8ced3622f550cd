import { operate } from "./api.js";
import { byId, control, counted, setText } from "./dom.js";

/** @import { World } from "./api.js" */

const MAX_LISTED = 50;
const HASH_SHOWN = 9; // characters

/** @param {string} room */
const brief = (room) => (/^#[0-9a-f]{32}$/.test(room) ? `${room.slice(0, HASH_SHOWN)}…` : room);

/**
 * Returns a room as the node lists it, or "" for none.
 * @param {{key: {raw: {high: string, low: string}}} | undefined} fragment An entity's "throng.room".
 */
export function roomOf(fragment) {
  const [high, low] = [fragment?.key.raw.high, fragment?.key.raw.low].map((half) => BigInt(half ?? 0));
  if (high <= 1n) return high === 0n ? "" : String(low);
  return `#${((high << 64n) | low).toString(16).padStart(32, "0")}`;
}

/** Which room the map shows, and the panel to pick one. */
export class Rooms {
  /** Empty for the open world, or for all rooms of a keyed world. */
  shown = "";
  /** Is told when the user picks another. */
  onPick = () => {};

  /** @type {{room: string, entities: string, shard?: number}[]} */
  #listed = [];
  #keyed = false;
  #select = /** @type {HTMLSelectElement} */ (byId("room-list"));

  constructor() {
    /** @param {string} room */
    const pick = (room) => {
      this.show(room);
      this.onPick();
    };
    this.#select.onchange = () => pick(this.#select.value);
    byId("room-form").onsubmit = (event) => {
      event.preventDefault();
      pick(control("room-name").value);
      control("room-name").value = "";
    };
  }

  /** What to add to a count of entities, to say where they are. */
  get suffix() {
    return this.shown && ` · room ${brief(this.shown)}`;
  }

  /** @param {World} world */
  setWorld({ keyed, rooms }) {
    this.#keyed = keyed;
    byId("rooms").hidden = !keyed && !rooms;
    this.show(keyed || rooms ? this.shown : "");
  }

  /** @param {string} room */
  show(room) {
    this.shown = room;
    this.#fill();
  }

  /** Listing costs the world a scan, so it is done only if there can be rooms. */
  async refresh() {
    if (byId("rooms").hidden) return;
    // A failure is the node's, and the status shows it.
    const reply = await operate("ListRooms", { limit: MAX_LISTED }).catch(() => undefined);
    if (!reply) return;
    const total = Number(reply.total ?? 0);
    this.#listed = reply.rooms ?? [];
    setText("room-count", `${counted(total, "room", "rooms")}${total > this.#listed.length ? `, the ${this.#listed.length} fullest listed` : ""}`);
    // New options would close the list under the user's hand.
    if (document.activeElement !== this.#select) this.#fill();
  }

  #fill() {
    const options = this.#listed.map(({ room, entities, shard = 0 }) =>
      new Option(`${brief(room)} · ${counted(Number(entities), "entity", "entities")} · shard ${shard}`, room));
    if (this.shown && !this.#listed.some(({ room }) => room === this.shown)) options.unshift(new Option(brief(this.shown), this.shown));
    this.#select.replaceChildren(new Option(this.#keyed ? "All rooms at once" : "The open world", ""), ...options);
    this.#select.value = this.shown;
  }
}
