// Draws the field. All lengths are in the world's units, unless they are called pixels.

/** @import { Client, Entity, WorldEvent } from "/client/index.js" */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {{born: number, life: number, paint: (age: number) => void}} Effect Its age goes from 0 to 1. */

export const COLOURS = { teams: ["#ffffff", "#ff5d6c", "#4db5ff", "#ffb547"], gem: "#5fe3a1", portal: "#b184ff", night: "#080b14" };

// These follow the Go files.
const SIGHT = 80;
const BODY = 2.5;
const RANGE = 60;
const PORTAL = 6;
/** A move that is longer than this in a tick is a leap, and is not drawn as a run. */
const LEAP = 10;
const TILE = 10;
const MAX_EFFECTS = 256;
const TURN = 2 * Math.PI;

/** A client's view on a canvas, with the player at the centre. */
export class Scene {
  #client;
  #pen;
  /** @type {Effect[]} */
  #effects = [];
  /** @type {WorldEvent[]} Shots that wait for the drawing to reach their tick. */
  #shots = [];
  #hurtAt = -Infinity;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Client} client
   */
  constructor(canvas, client) {
    this.#client = client;
    this.#pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    client.on("event", (event) => {
      if (event.name === "shot" && this.#shots.length < MAX_EFFECTS) this.#shots.push(event);
    });
  }

  /** Pixels to a unit. */
  get #zoom() {
    return Math.max(innerWidth, innerHeight) / (2 * SIGHT);
  }

  /**
   * Returns the place under a pixel.
   * @type {(pixel: Point, centre: Point) => Point}
   */
  pointAt(pixel, centre) {
    return { x: centre.x + (pixel.x - innerWidth / 2) / this.#zoom, y: centre.y + (pixel.y - innerHeight / 2) / this.#zoom };
  }

  /**
   * Draws the player's shot at once, up to the first foe in its way. Whether it has hit is for the world to say.
   * @type {(from: Point, target: Point, tick: number) => void}
   */
  showOwnShot(from, target, tick) {
    const { entities } = this.#client.mirror;
    const team = entities.get(this.#client.entity)?.fragments.profile.team;
    const angle = Math.atan2(target.y - from.y, target.x - from.x);
    const [dx, dy] = [Math.cos(angle), Math.sin(angle)];
    let length = RANGE;
    for (const entity of entities.values()) {
      const at = entity.positionAt(tick);
      if (!at || (entity.fragments.profile?.team ?? team) === team) continue;
      const [along, aside] = [(at.x - from.x) * dx + (at.y - from.y) * dy, (at.x - from.x) * dy - (at.y - from.y) * dx];
      if (along > 0 && Math.abs(aside) <= BODY) length = Math.min(length, along);
    }
    this.#addBeam(from, { x: from.x + dx * length, y: from.y + dy * length }, COLOURS.teams[team]);
  }

  /**
   * @param {number} now
   * @param {number} tick The one to draw the others at.
   * @param {Point} centre Where the player is.
   * @param {Point} pointer In pixels.
   */
  draw(now, tick, centre, pointer) {
    const pen = this.#pen;
    const [width, height] = [Math.round(innerWidth * devicePixelRatio), Math.round(innerHeight * devicePixelRatio)];
    if (pen.canvas.width !== width || pen.canvas.height !== height) Object.assign(pen.canvas, { width, height });
    pen.resetTransform();
    pen.fillStyle = COLOURS.night;
    pen.fillRect(0, 0, width, height);
    const scale = this.#zoom * devicePixelRatio;
    pen.setTransform(scale, 0, 0, scale, width / 2 - centre.x * scale, height / 2 - centre.y * scale);
    pen.lineCap = "round";

    const entities = [...this.#client.mirror.entities.values()];
    this.#drawGround(entities.some(({ fragments }) => fragments.dungeon));
    for (const { position, fragments: { portal, loot } } of entities) {
      if (position && portal) this.#drawPortal(position, now);
      if (position && loot?.item.id) this.#drawGem(position, now / 400 + loot.item.id);
    }
    this.#drawEffects(now, tick);
    for (const entity of entities) {
      if (entity.id === this.#client.entity) this.#drawBody(entity, centre, this.pointAt(pointer, centre));
      else if (entity.fragments.profile) this.#drawOther(entity, tick);
    }
    this.#drawFog(centre, now);
  }

  /** @param {boolean} inDungeon */
  #drawGround(inDungeon) {
    const pen = this.#pen;
    const [width, height] = this.#client.mirror.schema.size;
    pen.fillStyle = inDungeon ? "#211433" : "#141d33";
    pen.fillRect(0, 0, width, height);
    pen.beginPath();
    for (let x = 0; x <= width; x += TILE) pen.rect(x - 0.06, 0, 0.12, height);
    for (let y = 0; y <= height; y += TILE) pen.rect(0, y - 0.06, width, 0.12);
    pen.fillStyle = "#8fb0ff22";
    pen.fill();
    pen.beginPath();
    pen.rect(-BODY, -BODY, width + 2 * BODY, height + 2 * BODY);
    this.#stroke("#5871b8", 0.6);
  }

  /** @type {(at: Point, now: number) => void} */
  #drawPortal(at, now) {
    this.#glow(at, 2.5 * PORTAL, COLOURS.portal);
    for (let ring = 1; ring <= 3; ring++) {
      for (let arm = 0; arm < 3; arm++) {
        const start = now / (350 * ring) + (arm * TURN) / 3;
        this.#pen.beginPath();
        this.#pen.arc(at.x, at.y, (PORTAL * ring) / 3, start, start + 1.4);
        this.#stroke(COLOURS.portal, 0.5);
      }
    }
    this.#label("dungeon", at.x, at.y - PORTAL - 2, COLOURS.portal);
  }

  /** @type {(at: Point, phase: number) => void} */
  #drawGem(at, phase) {
    this.#glow(at, 4, COLOURS.gem);
    this.#polygon({ x: at.x, y: at.y + 0.3 * Math.sin(phase) }, 1.3, 4, 0);
    this.#pen.fillStyle = COLOURS.gem;
    this.#pen.fill();
    this.#stroke("#c6ffe3", 0.2);
  }

  /** @type {(entity: Entity, tick: number) => void} */
  #drawOther(entity, tick) {
    const [before, after] = [entity.positionAt(Math.floor(tick)), entity.positionAt(Math.floor(tick) + 1)];
    const at = before && after && Math.hypot(after.x - before.x, after.y - before.y) > LEAP ? before : entity.positionAt(tick);
    if (!at) return;
    const { aim } = entity.fragments;
    if (aim && Number(aim.fires) > tick) {
      this.#pen.setLineDash([0.6, 1.2]);
      this.#line(at, aim.at, `${COLOURS.teams[3]}90`, 0.2);
      this.#pen.setLineDash([]);
      return this.#drawBody(entity, at, aim.at);
    }
    entity.data = entity.heading ?? entity.data ?? 0;
    this.#drawBody(entity, at, { x: at.x + Math.cos(entity.data), y: at.y + Math.sin(entity.data) });
  }

  /** @type {(entity: Entity, at: Point, facing: Point) => void} */
  #drawBody({ id, fragments: { profile, health, monster } }, at, facing) {
    const pen = this.#pen;
    const colour = COLOURS.teams[profile.team];
    const angle = Math.atan2(facing.y - at.y, facing.x - at.x);
    this.#glow(at, 2.6 * BODY, colour);
    this.#line(at, { x: at.x + 1.6 * BODY * Math.cos(angle), y: at.y + 1.6 * BODY * Math.sin(angle) }, "#dfe6f5", 0.9);
    this.#polygon(at, BODY, monster ? 5 : profile.team === 3 ? 6 : 32, angle);
    pen.fillStyle = colour;
    pen.fill();
    this.#stroke(id === this.#client.entity ? "#fff" : COLOURS.night, 0.35);
    this.#label(profile.name, at.x, at.y - BODY - 2.2, "#dfe6f5");
    if (!health) return;
    const [left, y] = [at.x - BODY, at.y + BODY + 2];
    this.#line({ x: left, y }, { x: left + 2 * BODY, y }, "#ffffff30", 0.5);
    this.#line({ x: left, y }, { x: left + (2 * BODY * health.points) / 100, y }, COLOURS.gem, 0.5);
  }

  /** @type {(now: number, tick: number) => void} */
  #drawEffects(now, tick) {
    const me = this.#client.entity;
    const due = (/** @type {WorldEvent} */ shot) => shot.tick <= tick || shot.payload.shooter === me;
    for (const { payload: { shooter, victim, team, from, to } } of this.#shots.filter(due)) {
      if (shooter !== me) this.#addBeam(from, to, COLOURS.teams[team]);
      if (victim !== "0") this.#addSparks(to);
      if (victim === me) this.#hurtAt = now;
    }
    this.#shots = this.#shots.filter((shot) => !due(shot));
    this.#effects = this.#effects.filter(({ born, life }) => now < born + life).slice(-MAX_EFFECTS);
    for (const { born, life, paint } of this.#effects) {
      const age = Math.max(now - born, 0) / life;
      this.#pen.globalAlpha = 1 - age * age;
      paint(age);
    }
    this.#pen.globalAlpha = 1;
  }

  /** @type {(from: Point, to: Point, colour: string) => void} */
  #addBeam(from, to, colour) {
    this.#effects.push({ born: performance.now(), life: 260, paint: (age) => {
      this.#line(from, to, `${colour}70`, 1.3 * (1 - age));
      this.#line(from, to, "#fff", 0.3);
    } });
  }

  /** @param {Point} at */
  #addSparks(at) {
    const sparks = Array.from({ length: 14 }, () => ({ angle: Math.random() * TURN, reach: 4 + 6 * Math.random() }));
    this.#effects.push({ born: performance.now(), life: 450, paint: (age) => {
      for (const { angle, reach } of sparks) {
        const out = (/** @type {number} */ share) => ({ x: at.x + reach * share * Math.cos(angle), y: at.y + reach * share * Math.sin(angle) });
        this.#line(out(age), out(Math.sqrt(age)), "#ffe9b0", 0.3);
      }
    } });
  }

  /**
   * Fades the field out where the view policy ends, in red after a hit.
   * @type {(centre: Point, now: number) => void}
   */
  #drawFog({ x, y }, now) {
    const pen = this.#pen;
    const fog = pen.createRadialGradient(x, y, 0.6 * SIGHT, x, y, SIGHT);
    fog.addColorStop(0, `${COLOURS.night}00`);
    fog.addColorStop(1, `${COLOURS.night}e0`);
    pen.fillStyle = fog;
    pen.fillRect(x - SIGHT, y - SIGHT, 2 * SIGHT, 2 * SIGHT);
    const pain = 1 - (now - this.#hurtAt) / 350;
    if (pain <= 0) return;
    pen.fillStyle = `rgb(255 40 60 / ${0.25 * pain})`;
    pen.fillRect(x - SIGHT, y - SIGHT, 2 * SIGHT, 2 * SIGHT);
  }

  /** @type {(at: Point, radius: number, colour: string) => void} */
  #glow({ x, y }, radius, colour) {
    const light = this.#pen.createRadialGradient(x, y, 0, x, y, radius);
    light.addColorStop(0, `${colour}60`);
    light.addColorStop(1, `${colour}00`);
    this.#pen.fillStyle = light;
    this.#pen.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
  }

  /** @type {(centre: Point, radius: number, corners: number, angle: number) => void} */
  #polygon({ x, y }, radius, corners, angle) {
    this.#pen.beginPath();
    for (let i = 0; i < corners; i++) this.#pen.lineTo(x + radius * Math.cos(angle + (i * TURN) / corners), y + radius * Math.sin(angle + (i * TURN) / corners));
    this.#pen.closePath();
  }

  /** @type {(from: Point, to: Point, colour: string, width: number) => void} */
  #line(from, to, colour, width) {
    this.#pen.beginPath();
    this.#pen.moveTo(from.x, from.y);
    this.#pen.lineTo(to.x, to.y);
    this.#stroke(colour, width);
  }

  /** @type {(colour: string, width: number) => void} */
  #stroke(colour, width) {
    Object.assign(this.#pen, { strokeStyle: colour, lineWidth: width }).stroke();
  }

  /** @type {(text: string, x: number, y: number, colour: string) => void} */
  #label(text, x, y, colour) {
    const pen = this.#pen;
    pen.save();
    pen.translate(x, y);
    pen.scale(1 / this.#zoom, 1 / this.#zoom);
    Object.assign(pen, { font: "12px system-ui, sans-serif", textAlign: "center", fillStyle: colour }).fillText(text, 0, 0);
    pen.restore();
  }
}
