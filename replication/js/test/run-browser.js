// The Go tests run this against a node with the test game. The browser loads the client from that node.

import assert from "node:assert/strict";

import { chromium } from "playwright-core";

import { expected, play } from "./play.js";

setTimeout(() => assert.fail("timed out"), 80_000).unref();
const { THRONG_ADDR: address = "", THRONG_TOKEN: token = "", CHROMIUM: executablePath } = process.env;
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
try {
  const page = await browser.newPage();
  await page.goto(`http://${address}/healthz`);
  assert.deepEqual(await page.evaluate(play, { module: "/client/index.js", address, token }), expected);
} finally {
  await browser.close();
}
