// Ties the inspector together: it polls the status, keeps the view in step with the camera, and draws.

import { getStatus, getWorld, hasCode, logIn, logOut } from "./api.js";
import { Camera } from "./camera.js";
import { Chart } from "./chart.js";
import { bindControls, showDisconnected, showShard, showStatus } from "./cluster.js";
import { byId, control, counted, grouped, make, setText, sleep, swatch } from "./dom.js";
import { showLines } from "./legend.js";
import { drawMap } from "./map.js";
import { Overlays } from "./overlays.js";
import { templateColor } from "./palette.js";
import { DIRECTIONS, Player } from "./player.js";
import { Rooms } from "./rooms.js";
import { Selection } from "./selection.js";
import { shardAt } from "./territories.js";
import { Timeline } from "./timeline.js";
import { View } from "./view.js";

/** @import { Status, World } from "./api.js" */
/** @import { Marker } from "./map.js" */

const POLL_TIME = 500;
const VIEW_TIME = 200;
const ROOMS_TIME = 2000;
const RETRY_TIME = 1000;
const IDLE_DRAW_TIME = 200;
const DRAW_SHARE = 0.4;
const MAX_PAINT_TIME = 2000;
const CLICK_REACH = 12; // pixels
const PLAYER_SCALE = 10; // pixels a unit

const canvas = /** @type {HTMLCanvasElement} */ (byId("map"));
const camera = new Camera(canvas);
const view = new View(camera);
const chart = new Chart(/** @type {HTMLCanvasElement} */ (byId("chart")));
const selection = new Selection();
const rooms = new Rooms();
const overlays = new Overlays();
const player = new Player();
const timeline = new Timeline(() => Promise.all([refreshStatus(), selection.refresh()]));

/** @type {World | undefined} */
let world;
/** @type {Status | undefined} */
let status;
let connected = false;
let answeredAt = new Date();
let shardChosen = false;
/** @type {Map<string, number>} The entities on the canvas, by template. */
let drawn = new Map();

async function refreshStatus() {
  const latest = await getStatus();
  // After a gap the node may run another build, or another world. A revision may change the scenery.
  if (latest.shards.length > 0 && (!connected || !world || latest.clusterId !== status?.clusterId || latest.revision !== status.revision)) {
    const found = await getWorld();
    if (found.width !== world?.width || found.height !== world.height) camera.fit(found);
    if (latest.clusterId !== status?.clusterId) selection.select("");
    byId("play").hidden = !found.admitsPlayers;
    rooms.setWorld(found);
    rooms.refresh();
    overlays.reset();
    world = found;
  }
  if (latest.tick !== status?.tick && latest.tickTimes.p99Ms > 0) chart.add(latest.tickTimes);
  status = latest;
  connected = true;
  answeredAt = new Date();
  selection.mayReturn = Boolean(status.replay);
  showStatus(status, world);
  timeline.show(status);
  if (world) chart.draw(1000 / world.tickRate);
}

/**
 * Repeats some work for ever, but not in a hidden tab. Slow work runs less often, to spare the node.
 * @type {(period: number, work: () => Promise<unknown>) => Promise<never>}
 */
async function repeat(period, work) {
  for (;;) {
    const start = performance.now();
    if (!document.hidden) await work();
    await sleep(Math.max(period, Math.min(performance.now() - start, 2000)));
  }
}

async function poll() {
  try {
    if (!connected) await logIn();
    await refreshStatus();
  } catch (error) {
    connected = false;
    if (hasCode(error, "unauthenticated", "permission_denied")) {
      logOut(/** @type {Error} */ (error).message);
      view.close();
      return;
    }
    showDisconnected(status, answeredAt);
    await sleep(RETRY_TIME);
  }
}

async function refreshView() {
  if (!connected || !status || !world) return;
  await view.refresh(status, world, selection.id, rooms.shown).catch(() => {}); // the status says what is wrong with the node
}

/** @param {World} shown */
function showLegend(shown) {
  const total = [...drawn.values()].reduce((a, b) => a + b, 0);
  const count = view.density ? `Density of ${grouped(view.density.total)} entities · zoom in to see each` : `${counted(total, "entity", "entities")} in view`;
  setText("in-view", count + rooms.suffix);
  const names = shown.templates.filter((name) => drawn.has(name)).slice(0, 8);
  byId("templates").replaceChildren(...names.map((name) => make("span", "", swatch(templateColor(shown, name)), name)));
  showLines(shown, rooms.shown, overlays.of(rooms.shown), selection.shapes);
}

/** Draws as often as the screen allows, but leaves most of the time to frames and figures, and idles while nothing moves. */
function animate() {
  let last = { start: 0, cost: 0, camera: "" };
  requestAnimationFrame(function step() {
    requestAnimationFrame(step);
    const start = performance.now();
    const shown = JSON.stringify(camera.box);
    const still = shown === last.camera && !(connected && status?.state === "running");
    if (start - last.start < Math.max(last.cost / DRAW_SHARE, still ? IDLE_DRAW_TIME : 0)) return;
    draw();
    last = { start, cost: performance.now() - start, camera: shown };
    // The browser may paint the canvas only after this function has returned.
    const drawing = last;
    setTimeout(() => (drawing.cost = Math.min(performance.now() - start, drawing.cost + MAX_PAINT_TIME)));
  });
}

function draw() {
  if (!world || !status) return;
  view.place(player.position ?? camera);
  const own = view.figure(player.entity) ?? player.position;
  const selected = selection.id === player.entity ? own : selection.id && (view.figure(selection.id) ?? selection.position);
  if (selected && selection.followed) camera.centre(selected);

  /** @type {Marker[]} */
  const markers = [];
  if (own) markers.push({ at: own, label: player.name, color: "#ffc861" });
  if (selected && selected !== own) markers.push({ at: selected, label: selection.name, color: "#ffffff" });
  drawn = drawMap(canvas, {
    world, status, view, camera, markers, room: rooms.shown, overlays: overlays.of(rooms.shown).shapes, explained: selection.shapes,
    labels: byId("labels").ariaPressed === "true", shard: shardChosen ? control("move-shard").valueAsNumber : -1,
  });
}

function bindMap() {
  camera.onPan = () => (selection.followed = false);
  camera.onClick = (point) => {
    const entity = view.nearest(point, Math.max(CLICK_REACH / camera.scale, 0.5));
    selection.select(entity?.id ?? "");
    const shard = status && !rooms.shown ? shardAt(status, point) : -1;
    shardChosen = shard >= 0;
    if (shardChosen) control("move-shard").valueAsNumber = shard;
    if (status) showShard(status);
  };
  control("move-shard").oninput = () => {
    shardChosen = true;
    if (status) showShard(status);
  };
  byId("labels").onclick = () => (byId("labels").ariaPressed = String(byId("labels").ariaPressed !== "true"));
  /** @param {boolean} open */
  const openLegend = (open) => {
    byId("legend").hidden = !open;
    byId("legend-button").ariaExpanded = String(open);
  };
  openLegend(matchMedia("(min-width: 761px)").matches);
  byId("legend-button").onclick = () => openLegend(byId("legend-button").ariaExpanded !== "true");
  byId("zoom-in").onclick = () => camera.zoom(1.6);
  byId("zoom-out").onclick = () => camera.zoom(1 / 1.6);
  byId("zoom-fit").onclick = () => {
    selection.followed = false;
    camera.fit();
  };
  canvas.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const direction = player.entity ? undefined : DIRECTIONS[event.code];
    if (direction) camera.pan(-60 * direction[0], 60 * direction[1]);
    else if (["+", "=", "-"].includes(event.key)) camera.zoom(event.key === "-" ? 1 / 1.3 : 1.3);
    else return;
    event.preventDefault();
  };
  player.onJoin = () => {
    selection.select(player.entity);
    selection.followed = true;
    camera.zoom(Math.max(1, PLAYER_SCALE / camera.scale));
  };
}

/** The selected entity is drawn wherever it is, so it must never be in another room than the map. */
function bindRooms() {
  rooms.onPick = () => selection.select("");
  selection.onRoom = (room, first) => {
    if (world?.keyed && !rooms.shown) return;
    if (selection.followed) rooms.show(room);
    else if (!first) selection.select("");
  };
}

bindMap();
bindRooms();
bindControls(refreshStatus);
repeat(POLL_TIME, poll);
repeat(VIEW_TIME, refreshView);
repeat(VIEW_TIME, async () => world && showLegend(world));
repeat(POLL_TIME, async () => connected && selection.refresh());
repeat(POLL_TIME, async () => connected && world && status && overlays.refresh(status.tick, camera, rooms.shown));
repeat(ROOMS_TIME, async () => connected && rooms.refresh());
repeat(VIEW_TIME, async () => connected && timeline.refresh(selection.id));
animate();
