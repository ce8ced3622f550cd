// The Go tests run this against a node with the test game. At THRONG_LOSSY the node's UDP packets are
// lost, late and doubled, and at THRONG_BLOCKED they are all dropped.

import assert from "node:assert/strict";

import { chromium } from "playwright-core";

import { expected, play } from "./play.js";

setTimeout(() => assert.fail("timed out"), 80_000).unref();
const { THRONG_ADDR: direct = "", THRONG_LOSSY: lossy = "", THRONG_BLOCKED: blocked = "", THRONG_TOKEN: token = "", CHROMIUM: executablePath } = process.env;
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu"] });
try {
  const page = await browser.newPage();
  /** @type {Error[]} */
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  await page.goto(`http://${direct}/healthz`);
  const playAt = (/** @type {string} */ address) => page.evaluate(play, { module: "/client/index.js", address, token, webTransport: true });
  assert.deepEqual(await playAt(blocked), expected);
  for (const address of [direct, lossy]) {
    // On a busy machine a handshake can be slow enough for the client to fall back.
    for (let transports = ["websocket"]; transports.includes("websocket"); ) {
      const played = await playAt(address);
      transports = played.transports;
      assert.deepEqual(played, { ...expected, transports });
    }
  }
  assert.deepEqual(errors, []);
} finally {
  await browser.close();
}
