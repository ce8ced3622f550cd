// Uses the inspector as a person would. Arguments: the script, Chromium's path, the URL and a token.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

const [script, executablePath, url, token] = process.argv.slice(2);
const PATIENCE = 60_000;

const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
const page = await browser.newPage({ viewport: { width: 1000, height: 700 } });
page.setDefaultTimeout(PATIENCE);
/** @type {string[]} */
const errors = [];
page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
page.on("pageerror", (error) => errors.push(String(error)));
page.on("request", (request) => request.url().startsWith(url) || errors.push(`loaded from outside: ${request.url()}`));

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

async function game() {
  await page.fill("#token", token);
  await page.press("#token", "Enter");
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

  // A bright pixel may be under a button, so each try takes another.
  let tries = 0;
  await until("a click selects an entity", async () => {
    const pixels = await entityPixels();
    await page.click("#map", { position: pixels[Math.floor(pixels.length * (0.3 + ((0.15 * tries++) % 0.41)))], force: true });
    return (await text("#entity-place")).startsWith("ID");
  });
  await shows("#entity-place", /^ID \d+ · shard \d+ on /);
  assert.equal((await position()).length, 3);
  await page.click("#move-button");
  await shows("#toast", /^Shard \d+ runs on /);

  await page.click("#pause");
  await shows("#state", /running/);
  await page.fill("#player-name", "<b>x</b>");
  await page.click("#join-button");
  await shows("#entity-title", /^<b>x<\/b>/);
  assert.equal(await page.locator("#entity-title *, #fragments b").count(), 0, "a name became markup");
  const [startX] = await position();
  await page.keyboard.down("ArrowRight");
  await until("the player has walked", async () => (await position())[0] > startX + 2);
  await page.keyboard.up("ArrowRight");
  await page.keyboard.press("Space");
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

try {
  await page.goto(url);
  await (script === "game" ? game() : crowd());
} finally {
  await browser.close();
}
