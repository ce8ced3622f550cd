// The panels around the field. Names come from other players, so they go in as text, never as markup.

import { COLOURS } from "./scene.js";

/** @import { Client } from "/client/index.js" */
/** @import { Point } from "./scene.js" */
/** @typedef {{name: string, team: number}} Profile */

const FEED_LINES = 6;
const BAG_SIZE = 8;

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(tag: string, className: string, ...content: (Node | string)[]) => HTMLElement} */
function make(tag, className, ...content) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...content);
  return made;
}

/** @param {Profile} profile */
const nameOf = ({ name, team }) => make("b", `team${team}`, name);

/** @param {string} text */
const announce = (text) => element("notice").replaceChildren(make("span", "", text));

/** Shows a client's score, health, bag, kill feed and map. */
export class Hud {
  #client;
  #map = /** @type {CanvasRenderingContext2D} */ (/** @type {HTMLCanvasElement} */ (element("map")).getContext("2d"));
  /** What the panels were last made from. */
  #shown = "";

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
    client.on("frame", () => this.#fillPanels());
    client.on("refusal", ({ message }) => announce(message));
    client.on("disconnect", () => announce("Reconnecting…"));
    client.on("event", ({ name, payload }) => name === "kill" && this.#noteKill(payload));
  }

  get #me() {
    return this.#client.mirror.entities.get(this.#client.entity)?.fragments;
  }

  /** @param {{killer: Profile, victim: Profile}} kill */
  #noteKill({ killer, victim }) {
    const feed = element("feed");
    feed.append(make("li", "", nameOf(killer), " shot ", nameOf(victim)));
    if (feed.children.length > FEED_LINES) feed.firstElementChild?.remove();
    if (killer.name === this.#me?.profile.name) announce(`You shot ${victim.name}`);
    if (victim.name === this.#me?.profile.name) announce(`${killer.name} shot you`);
  }

  #fillPanels() {
    if (!this.#me) return;
    const { profile, score, purse, health, bag } = this.#me;
    /** @type {{player: Profile, kills: number}[]} */
    const top = this.#client.mirror.globals.scoreboard?.top ?? [];
    const quest = this.#quest();
    const shown = JSON.stringify([profile, score, purse, health, bag, top, quest]);
    if (shown === this.#shown) return;
    this.#shown = shown;
    element("top").replaceChildren(...top.map(({ player, kills }) => make("li", "", nameOf(player), String(kills))));
    Object.assign(element("name"), { textContent: profile.name, className: `team${profile.team}` });
    element("tally").textContent = `${score.kills} ${score.kills === 1 ? "kill" : "kills"} · ${purse.gold} gold`;
    element("points").style.width = `${health.points}%`;
    element("bag").replaceChildren(...Array.from({ length: BAG_SIZE }, (_, i) => make("i", i < bag.items.length ? "full" : "")));
    element("quest").textContent = quest;
  }

  #quest() {
    const { entities, tick, schema } = this.#client.mirror;
    /** @param {string} end */
    const secondsTo = (end) => Math.ceil((Number(end) - tick) / schema.tick_rate);
    for (const { fragments: { dungeon, portal } } of entities.values()) {
      if (dungeon) return `Dungeon: ${dungeon.monsters} left to shoot in ${secondsTo(dungeon.closes)} s`;
      if (portal && Number(portal.leaves) > tick) return `The portal takes all who stand in it in ${secondsTo(portal.leaves)} s`;
    }
    return "";
  }

  /**
   * @param {Point} at Where the player is.
   * @param {{lag: number, corrections: number}} link
   */
  draw(at, { lag, corrections }) {
    const text = `${lag ? `input lag ${10 * Math.round(lag / 10)} ms · ` : ""}corrections ${corrections}`;
    if (element("link").textContent !== text) element("link").textContent = text;

    const { entities, schema: { size, templates } } = this.#client.mirror;
    const { width, height } = this.#map.canvas;
    /** @type {(place: Point, radius: number, colour: string) => void} */
    const dot = ({ x, y }, radius, colour) => {
      this.#map.fillStyle = colour;
      this.#map.beginPath();
      this.#map.arc((x / size[0]) * width, (y / size[1]) * height, radius, 0, 2 * Math.PI);
      this.#map.fill();
    };
    this.#map.clearRect(0, 0, width, height);
    dot(at, (80 / size[0]) * width, "#ffffff10");
    if (templates.some(({ name }) => name === "portal")) dot({ x: size[0] / 2, y: size[1] / 2 }, 8, COLOURS.portal);
    for (const { id, position, fragments: { profile, loot } } of entities.values()) {
      if (!position || id === this.#client.entity) continue;
      if (profile) dot(position, 5, COLOURS.teams[profile.team]);
      if (loot) dot(position, 2.5, COLOURS.gem);
    }
    dot(at, 6, "#fff");
  }
}
