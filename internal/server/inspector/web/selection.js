import { operate } from "./api.js";
import { byId, control, hasSelection, make, press, setText } from "./dom.js";
import { readExplanation } from "./overlays.js";
import { roomOf } from "./rooms.js";

/** @import { Point } from "./camera.js" */
/** @import { Explanation, Shape } from "./overlays.js" */

/** The selected entity and its panel. It shows what the simulation says about it, and then all its plain fragments. */
export class Selection {
  id = "";
  /** The text in its fragment "name", if it has one. */
  name = "";
  /** @type {Point | undefined} Where it was when last asked. */
  position;
  /** @type {Shape[]} What its explanation draws. */
  shapes = [];
  /** Keeps an entity selected while it does not exist, as in a replay. */
  mayReturn = false;
  /** @type {(room: string, first: boolean) => void} Is told the entity's room, at first and when it changes. */
  onRoom = () => {};
  /** @type {string | undefined} */
  #room;
  #shown = "";

  constructor() {
    byId("find").onsubmit = (event) => {
      event.preventDefault();
      press("find-button", () => this.#find(control("find-text").value));
    };
  }

  /** @param {string} text An ID or a key. A key may look like an ID, so both are tried. */
  async #find(text) {
    const id = /^\s*\d+\s*$/.test(text) ? BigInt(text) : 0n;
    for (const target of id > 0n && id < 2n ** 64n ? [{ id: String(id) }, { key: text }] : [{ key: text }]) {
      const { entity } = await operate("GetEntity", { target, allowMissing: true });
      if (!entity) continue;
      this.select(entity.id);
      this.followed = true;
      return;
    }
    throw new Error(`No entity has the ID or key “${text}”.`);
  }

  #clear() {
    this.shapes = [];
    byId("explanation").replaceChildren();
    byId("fragments").replaceChildren();
  }

  /** Whether the camera should keep it in the centre. */
  get followed() {
    return this.id !== "" && control("follow").checked;
  }

  set followed(follow) {
    control("follow").checked = follow;
  }

  /** @param {string} id Empty for none. */
  select(id) {
    this.id = id;
    this.name = this.#shown = "";
    this.position = this.#room = undefined;
    this.followed = false;
    byId("follow-label").hidden = byId("entity-title").hidden = !id;
    byId("entity-held").hidden = true;
    this.#clear();
    setText("entity-title", "");
    setText("entity-place", id ? `ID ${id}` : "Click an entity, or find it by its ID or key.");
    this.refresh();
  }

  async refresh() {
    const { id } = this;
    if (!id) return;
    // A failure is the node's, and the status shows it.
    const reply = await operate("GetEntity", { target: { id }, allowMissing: true }).catch(() => undefined);
    if (!reply || id !== this.id) return;
    if (reply.entity) {
      const fragments = JSON.parse(reply.entity.fragments);
      this.#show(reply.entity, fragments, readExplanation(reply.explanation));
      const before = this.#room;
      this.#room = roomOf(fragments["throng.room"]);
      if (this.#room !== before) this.onRoom(this.#room, before === undefined);
      return;
    }
    if (this.mayReturn) {
      this.#shown = "absent";
      this.position = undefined;
      this.#clear();
      setText("entity-place", `ID ${id} does not exist at this tick.`);
      return;
    }
    this.id = "";
    this.shapes = [];
    byId("entity-held").hidden = true;
    byId("follow-label").hidden = true;
    setText("entity-place", `ID ${id} no longer exists.`);
  }

  /**
   * @param {{shard?: number, node: string, template?: string, fragments: string}} entity
   * @param {Record<string, any>} fragments Those of the entity, parsed.
   * @param {Explanation} explanation
   */
  #show({ shard = 0, node, template = "", fragments: text }, fragments, { lines, shapes }) {
    this.shapes = shapes;
    this.name = nameIn(fragments);
    this.position = fragments.position;
    const first = this.#shown === "";
    const held = !first && hasSelection("entity-text");
    byId("entity-held").hidden = !held;
    if (held) return;
    setText("entity-title", [this.name, template].filter(Boolean).join(" · ") || "Entity");
    setText("entity-place", `ID ${this.id} · shard ${shard} on ${node}`);
    const shown = JSON.stringify(lines) + text;
    if (shown === this.#shown) return;
    this.#shown = shown;
    byId("explanation").replaceChildren(...lines.flatMap((line) => [make("dt", "", line.label), make("dd", "", line.text)]));
    byId("fragments").replaceChildren(...Object.entries(fragments).sort(([a], [b]) => rank(a) - rank(b)).flatMap(([name, value]) => {
      const content = make("dd", "", ...fields(value));
      content.dataset.fragment = name;
      return [make("dt", "", name), content];
    }));
    if (first) (byId("explanation").lastElementChild ?? byId("fragments").firstElementChild ?? byId("entity-place")).scrollIntoView({ block: "nearest" });
  }
}

/** @type {(value: unknown) => value is Record<string, unknown>} */
const isStruct = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @param {string} name The engine's own fragments have a dot in their names, and go last. */
const rank = (name) => Number(name.includes("."));

/** @param {Record<string, any>} fragments */
function nameIn(fragments) {
  const { name } = fragments;
  const candidates = isStruct(name) ? Object.values(name) : [name];
  return candidates.find((text) => typeof text === "string") ?? "";
}

/** @param {unknown} value A fragment. */
function fields(value) {
  if (!isStruct(value)) return [brief(value)];
  const entries = Object.entries(value);
  if (entries.length === 0) return [make("i", "", "tag")];
  return entries.map(([name, field]) => make("span", "field", make("i", "", `${name} `), brief(field)));
}

/** @param {string[]} items Shortens runs of equal items, such as the unused part of an array. */
function withRuns(items) {
  const shown = [];
  for (let start = 0, end = 0; start < items.length; start = end) {
    while (items[end] === items[start]) end++;
    shown.push(...(end - start > 3 ? [`${items[start]} ×${end - start}`] : items.slice(start, end)));
  }
  return shown;
}

/** @type {(value: unknown) => string} */
function brief(value) {
  if (typeof value === "number") return String(Math.abs(value) >= 1 ? Number(value.toFixed(2)) : Number(value.toPrecision(2)));
  if (Array.isArray(value)) return `[${withRuns(value.map(brief)).join(", ")}]`;
  if (isStruct(value)) return `{${Object.entries(value).map(([name, field]) => `${name} ${brief(field)}`).join(", ")}}`;
  return String(value);
}
