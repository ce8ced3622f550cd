// Uses the inspector as a person would. Arguments: the script, Chromium's path, a token and the nodes' addresses.
// With SCREENSHOTS set to a folder, it saves pictures there.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

import { call } from "../../../../replication/js/index.js";

const [script, executablePath, token, ...addresses] = process.argv.slice(2);
const [url, secondURL] = addresses.map((address) => `http://${address}/`);
const PATIENCE = 60_000;

const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
const screen = script === "phone" ? { viewport: { width: 360, height: 700 }, hasTouch: true } : { viewport: { width: 1000, height: 700 } };
const page = await browser.newPage(screen);
page.setDefaultTimeout(PATIENCE);
/** @type {string[]} */
const errors = [];
page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
page.on("pageerror", (error) => errors.push(String(error)));
page.on("request", (request) => addresses.includes(new URL(request.url()).host) || errors.push(`loaded from outside: ${request.url()}`));

/** @type {string[]} */
const inputs = [];
let received = 0;
page.on("websocket", (socket) => {
  socket.on("framesent", ({ payload }) => payload.includes('"input"') && inputs.push(String(payload)));
  socket.on("framereceived", () => received++);
});

/** @type {(what: string, holds: () => Promise<boolean>) => Promise<void>} */
async function until(what, holds) {
  for (const deadline = Date.now() + PATIENCE; !(await holds()); await sleep(50)) {
    assert(Date.now() < deadline, `gave up waiting until ${what}\n${await page.innerText("body")}\n${errors.join("\n")}`);
  }
}

const text = async (/** @type {string} */ selector) => (await page.textContent(selector)) ?? "";
/** @type {(selector: string, pattern: RegExp) => Promise<void>} */
const shows = (selector, pattern) => until(`${selector} shows ${pattern}`, async () => pattern.test(await text(selector)));
const tick = async () => Number((await text("#tick")).replaceAll(",", ""));
const position = async () => (await text("[data-fragment=position]")).match(/-?[\d.]+/g)?.map(Number) ?? [];

/** Returns the pixels of the map that are bright enough to be entities, away from the labels of shards. */
function entityPixels() {
  return page.evaluate(() => {
    const canvas = /** @type {HTMLCanvasElement} */ (document.getElementById("map"));
    const { data, width } = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d")).getImageData(0, 0, canvas.width, canvas.height);
    const found = [];
    for (let i = 0; i < data.length; i += 4) {
      // The one node's colour is a blue with little red in it.
      if (data[i] > 100 && data[i + 3] > 0) found.push({ x: (i / 4) % width, y: Math.floor(i / 4 / width) });
    }
    return found;
  });
}

const CLOSED = [0xf0, 0x52, 0x5f];
const ROUTE = [0x53, 0xd2, 0xee];

/** @param {number[]} color Returns whether a pixel of the map has about that red, green and blue. */
function hasColor(color) {
  return page.evaluate((wanted) => {
    const canvas = /** @type {HTMLCanvasElement} */ (document.getElementById("map"));
    const { data } = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d")).getImageData(0, 0, canvas.width, canvas.height);
    for (let i = 0; i < data.length; i += 4) if (wanted.every((value, j) => Math.abs(data[i + j] - value) < 8)) return true;
    return false;
  }, color);
}

const picture = (/** @type {string} */ name) => process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png`, fullPage: true });

async function logIn() {
  await page.fill("#token", token);
  await page.press("#token", "Enter");
}

/** A bright pixel may be under a button, so each try takes another. */
async function selectAnEntity() {
  let tries = 0;
  await until("a click selects an entity", async () => {
    const pixels = await entityPixels();
    await page.click("#map", { position: pixels[Math.floor(pixels.length * (0.3 + ((0.15 * tries++) % 0.41)))], force: true });
    return (await text("#entity-place")).startsWith("ID");
  });
  await shows("#entity-place", /^ID \d+ · shard \d+ on /);
}

/** @param {number} ticks */
async function pass(ticks) {
  const since = await tick();
  await until(`${ticks} ticks have passed`, async () => (await tick()) >= since + ticks);
}

/** @param {string} target */
async function find(target) {
  await page.fill("#find-text", target);
  await page.press("#find-text", "Enter");
}

/** Finds a walker of the paused city by its ID, and returns that. */
async function findAWalker() {
  const { entities } = await call(addresses[0], "throng.v1.OperatorService/QueryEntities", { fragments: ["crowd.walker"] }, { token });
  const walker = entities.find((/** @type {{fragments: string}} */ { fragments }) => {
    const { journey } = JSON.parse(fragments)["crowd.walker"];
    return journey.active && journey.last - journey.next > 1; // so its route is long enough to see
  });
  await find(walker.id);
  await shows("#entity-place", new RegExp(`^ID ${walker.id} · `));
  await shows("#explanation", /^state\w.*lane[a-z-]+\d.*goal[\d.]+, [\d.]+ on .*stamina\d/);
  await shows("#legend", /goalroute/);
  await until("its route is drawn", () => hasColor(ROUTE));
  const [explanation, fragments] = await Promise.all(["#explanation", "#fragments"].map((selector) => page.locator(selector).boundingBox()));
  assert(explanation && fragments && explanation.y < fragments.y, "the fragments come first");
  await picture("explained");
  await find("<i>nobody</i>");
  await shows("#toast", /^No entity has the ID or key “<i>nobody<\/i>”/);
  await page.click("#legend-button");
  assert.equal(await page.isVisible("#legend"), false);
  return walker.id;
}

async function game() {
  const firstName = await page.inputValue("#player-name");
  await page.reload();
  assert.notEqual(await page.inputValue("#player-name"), firstName, "two visitors would share a player");
  await logIn();
  await shows("#state", /running/);
  await shows("#in-view", /^[1-9]\d\d entities in view/);
  await page.click("#zoom-in");
  const before = JSON.stringify(await entityPixels());
  const since = await tick();
  await until("entities move", async () => (await tick()) > since + 30 && JSON.stringify(await entityPixels()) !== before);

  await page.click("#pause");
  await shows("#state", /paused/);
  const pausedAt = await tick();
  await page.click("#step");
  await until("one tick has run", async () => (await tick()) === pausedAt + 1);

  await selectAnEntity();
  assert.equal((await position()).length, 3);
  await shows("#legend", /closed gate.*open gate.*lanes.*high detail/s);
  assert(await hasColor(CLOSED), "no closed gate is drawn");
  const walker = await findAWalker();
  await page.click("#move-button");
  await shows("#toast", /^Shard \d+ runs on .* pinned/);
  await shows("#shard", /^Pinned to /);

  await page.click("#pause");
  await shows("#state", /running/);
  await page.fill("#player-name", "<b>x</b>");
  await page.click("#join-button");
  await shows("#entity-title", /^<b>x<\/b>/);
  await find(walker);
  await shows("#entity-place", new RegExp(`^ID ${walker} · `));
  await find("<b>x</b>");
  await shows("#entity-title", /^<b>x<\/b>/);
  await page.focus("#map");
  assert.equal(await page.locator("#entity-title *, #fragments b").count(), 0, "a name became markup");
  const [startX] = await position();
  await page.keyboard.down("ArrowRight");
  await until("the player has walked", async () => (await position())[0] > startX + 2);
  await page.keyboard.up("ArrowRight");

  await page.click("#pause");
  await shows("#state", /paused/);
  await page.click("#pause");
  await shows("#state", /running/);
  const sent = inputs.length;
  await page.keyboard.press("Space");
  await until("the player acts", async () => inputs.slice(sent).some((input) => !input.includes('"x"')));

  // In one step, since the page replaces the element until something in it is selected.
  const copied = await page.evaluate(() => {
    const fragment = document.querySelector("[data-fragment=position]");
    if (fragment) getSelection()?.selectAllChildren(fragment);
    return String(getSelection());
  });
  await page.keyboard.down("ArrowLeft");
  await pass(40);
  await page.keyboard.up("ArrowLeft");
  assert.equal(await page.evaluate(() => String(getSelection())), copied);
  assert.match(copied, /x/);
  await picture("game");
  await page.evaluate(() => getSelection()?.removeAllRanges());

  await page.click("#join-button");
  await shows("#join-button", /Join/);
  await shows("#entity-place", /no longer exists/);

  await page.setViewportSize({ width: 360, height: 700 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, "the page scrolls sideways on a phone");
  assert.deepEqual(errors, []);
}

async function crowd() {
  await shows("#in-view", /^Density of 35,000 entities/);
  for (let i = 0; i < 4; i++) await page.click("#zoom-in");
  await shows("#in-view", /^[1-9][\d,]+ entities in view/);
  await page.click("#zoom-fit");
  await shows("#in-view", /^Density/);
  assert.deepEqual(errors, []);

  console.log("restart");
  await shows("#in-view", /^77 entities in view/);
  await shows("#state", /running/);
}

async function throttled() {
  await shows("#in-view", /^(Density of )?5,000 entities/);
  await pass(45);
  const session = await page.context().newCDPSession(page);
  await session.send("Emulation.setCPUThrottlingRate", { rate: 20 });
  const trueTick = async () => Number((await call(addresses[0], "throng.v1.OperatorService/GetStatus")).status.tick);
  const [since, before] = [await trueTick(), received];
  // A backlog of frames takes a few seconds to build up.
  const goal = since + 200;
  await until("the figures keep up", async () => {
    assert.equal(await text("#state"), "running");
    return (await tick()) >= goal;
  });
  await call(addresses[0], "throng.v1.OperatorService/Pause");
  await shows("#state", /paused/);
  const last = await trueTick();
  await until("the tick is the true one", async () => (await tick()) === last);
  await session.send("Emulation.setCPUThrottlingRate", { rate: 1 });
  assert.ok(received - before < (last - since) / 2, `the page took ${received - before} frames in ${last - since} ticks`);
  assert.deepEqual(errors, []);
}

/** @type {(selector: string) => Promise<boolean>} */
const onScreen = (selector) => page.locator(selector).first().evaluate((element) => {
  const { top, bottom } = element.getBoundingClientRect();
  return top >= 0 && bottom <= innerHeight + 1;
});

async function phone() {
  await shows("#in-view", /^300 entities in view/);
  const map = () => page.locator("#map").evaluate((canvas) => /** @type {HTMLCanvasElement} */ (canvas).toDataURL());
  const labelled = await map();
  await page.tap("#labels");
  await until("the labels are gone", async () => (await map()) !== labelled);
  await selectAnEntity();
  assert.deepEqual([await onScreen("#map"), await onScreen("#fragments dd")], [true, true]);

  await page.tap("#follow");
  for (let i = 0; i < 12; i++) await page.dispatchEvent("#zoom-in", "click");
  await page.tap("#pause");
  await shows("#state", /running/);
  const places = new Set();
  await shows("#in-view", /^1 entity in view/);
  await until("the entity has leapt several times", async () => {
    assert.doesNotMatch(await text("#in-view"), /^0 /, "the followed entity is out of view");
    return places.add(String(await position())).size > 4;
  });
  await picture("phone");

  await page.goto(secondURL);
  await shows("#state", /halted/);
  await shows("#halt-message", /^Tick 3, shard 15, processor bomb: .*the bomb went off/);
  await shows("#halt-stack", /testgame\.go/);
  assert.deepEqual([await onScreen("#halt-message"), await text("#pause"), await page.isDisabled("#step")], [true, "Resume", true]);
  await picture("halt");
  assert.deepEqual(errors, []);
}

/** The replay has ticks 0 to 200, without 101 to 149. There is an input in every fiftieth. */
async function timeline() {
  /** @type {(at: number) => Promise<void>} */
  const standsAt = (at) => shows("#inputs-tick", new RegExp(`^tick ${at}$`));
  /** @type {(at: number) => Promise<void>} */
  const goTo = async (at) => {
    await page.fill("#go-to", String(at));
    await page.press("#go-to", "Enter");
    await standsAt(at);
  };
  const drawn = async () => JSON.stringify(await entityPixels());
  await shows("#last-tick", /^of 200$/);
  await shows("#in-view", /^60 entities in view/);
  assert.deepEqual([await page.isDisabled("#back"), await page.isVisible("#play"), await page.isVisible("#move")], [true, false, false]);
  const labelled = await drawn();
  await page.click("#labels");
  await until("the labels are gone", async () => (await drawn()) !== labelled);
  await standsAt(0);
  const atStart = await drawn();

  await goTo(200);
  await shows("#inputs", /^award .*dee/);
  assert.equal(await page.isDisabled("#forward"), true);
  await until("the map has moved on", async () => (await drawn()) !== atStart);

  const track = await page.locator("#scrub").boundingBox();
  assert(track);
  await page.mouse.move(track.x + track.width - 8, track.y + track.height / 2);
  await page.mouse.down();
  await page.mouse.move(track.x + track.width * 0.4, track.y + track.height / 2, { steps: 8 });
  await until("the replay follows the drag", async () => Math.abs((await tick()) - 80) < 5);
  await page.mouse.move(track.x, track.y + track.height / 2, { steps: 4 });
  await page.mouse.up();
  await standsAt(0);
  await until("the map is as it was", async () => (await drawn()) === atStart);

  await goTo(50);
  await shows("#inputs", /^award .*<b>ann<\/b>/);
  assert.equal(await page.locator("#inputs i *").count(), 0, "a name became markup");
  await selectAnEntity();
  /** @type {(at: number) => Promise<number[]>} Returns the selected entity's x before and after a tick. */
  const change = async (at) => {
    await shows("#changes-tick", new RegExp(`^tick ${at}$`));
    assert.match(await text("#changes"), /^processor wanderposition\.x [\d.]+ → [\d.]+position\.y/);
    const [from, to] = (await page.getAttribute("#changes [title]", "title"))?.split(" → ") ?? [];
    await until("the entity is where the change has put it", async () => Math.abs((await position())[0] - Number(to)) < 0.011);
    return [Number(from), Number(to)];
  };
  const [before, after] = await change(50);
  await picture("timeline");
  await page.click("#back");
  assert.equal((await change(49))[1], before);
  await shows("#inputs", /^None\.$/);
  await page.click("#forward");
  assert.deepEqual(await change(50), [before, after]);

  assert.match((await page.getAttribute("#marks [data-kind=gap]", "title")) ?? "", /lacks ticks 101 to 149/);
  await goTo(100);
  await page.click("#forward");
  await standsAt(150);
  await shows("#inputs", /only the state/);
  await page.click("#back");
  await standsAt(100);

  await page.setViewportSize({ width: 360, height: 700 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, "the page scrolls sideways on a phone");
  await picture("timeline-phone");
  assert.deepEqual(errors, []);
}

/** The world has 60 entities on one of three shards, and two rooms. */
async function territories() {
  /** Returns the shard that a click near a corner of the world picks, on the left or the right and at the top or the bottom. */
  const shardAt = async (/** @type {number} */ x, /** @type {number} */ y) => {
    const map = await page.locator("#map").boundingBox();
    assert(map);
    await page.click("#map", { position: { x: map.width / 2 + 270 * x, y: map.height / 2 - 270 * y } });
    return page.inputValue("#move-shard");
  };
  await shows("#in-view", /^60 entities in view$/);
  await shows("#territory-count", /^1 in use/);
  await call(addresses[0], "throng.v1.OperatorService/Apply", { split: 0 });
  await shows("#territory-count", /^2 in use/);
  assert.deepEqual([await shardAt(-1, -1), await shardAt(1, 1)], ["0", "1"]);

  console.log("resize");
  await shows("#cannot-split", /^Shard \d cannot split: all 3 shards have a territory/);
  await shows("#territory-count", /^3 in use · 0 spares$/);
  await shows("#in-view", /^60 entities in view$/);
  await picture("territories");

  await shows("#room-count", /^2 rooms$/);
  await page.selectOption("#room-list", "7");
  await shows("#in-view", /^1 entity in view · room 7$/);
  await page.fill("#room-name", "<b>crypt</b>");
  await page.press("#room-name", "Enter");
  await shows("#in-view", /^2 entities in view · room <b>crypt<\/b>$/);
  await picture("room");
  await page.selectOption("#room-list", "");
  await shows("#in-view", /^60 entities in view$/);

  await page.click("#join-button");
  await shows("#entity-place", /^ID \d+ · shard/);
  const id = (await text("#entity-place")).match(/\d+/)?.[0];
  const payload = JSON.stringify({ room: { raw: { high: "1", low: "7" } }, at: { x: 200, y: 205 } });
  await call(addresses[0], "throng.v1.OperatorService/Apply", { signal: { name: "throng.enter_room", target: { id }, payload } });
  await shows("#in-view", /^2 entities in view · room 7$/);

  await page.setViewportSize({ width: 360, height: 700 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, "the page scrolls sideways on a phone");
  await picture("room-phone");
  assert.deepEqual(errors, []);
}

/**
 * Runs in a page: walks while its node dies, and returns where it ended up.
 * @param {{addresses: string[], token: string}} options
 */
async function walk({ addresses, token }) {
  const { call, connect } = await import("/client/index.js");
  const admitted = await call(addresses, "Admit", { key: "ann" }, { token });
  const client = await connect({ addresses, token: admitted.token });
  const first = client.node;
  let sent = 0;
  await new Promise((resolve, reject) => {
    client.on("close", reject);
    client.on("frame", (frame) => {
      while (sent < 60 && client.send("move", { dx: 1 })) sent++;
      if (frame.applied > 0 && client.node === first) console.log("walking");
      if (frame.applied === 60 && client.node !== first) resolve(undefined);
    });
  });
  await call(addresses, "Describe", {}, { token });
  return { first, steps: client.mirror.entities.get(client.entity)?.fragments.walk.steps };
}

async function death() {
  await logIn();
  await shows("#nodes", /leader/);
  const game = await browser.newPage();
  await game.goto(`${url}healthz`);
  const walking = game.waitForEvent("console", { predicate: (message) => message.text() === "walking", timeout: PATIENCE });
  const walked = game.evaluate(walk, { addresses, token });
  await walking;
  console.log("kill");

  await shows("#banner", /^Node n1 does not answer\. The figures are from /);
  assert.match(await text("#nodes"), /^n1no answern2unknownn3unknown$/);
  assert.equal(await page.locator("body.stale").count(), 1);
  await picture("death");
  assert.deepEqual(await walked, { first: "n1", steps: 60 });

  await page.click("#banner a:text('n2')");
  await page.waitForURL(secondURL);
  await logIn();
  await shows("#nodes", /^n1dead/);
  const colors = () => page.evaluate(() => [...document.querySelectorAll("#nodes li:not(.dead) .swatch")].map((swatch) => swatch.getAttribute("style")));
  const before = await colors();
  await call(addresses[1], "throng.v1.OperatorService/RemoveNode", { node: "n1" }, { token });
  await shows("#nodes", /^n2/);
  assert.deepEqual(await colors(), before);
}

/** @type {Record<string, () => Promise<void>>} */
const scripts = { game, crowd, throttled, phone, timeline, territories, death };
try {
  await page.goto(url);
  await scripts[script]();
} finally {
  await browser.close();
}
