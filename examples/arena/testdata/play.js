// The Go tests run this against a node. Ann stands near a border, and a foe with one point of health stands 20 units above her.

import assert from "node:assert/strict";

import { chromium } from "playwright-core";

const { THRONG_ADDR: address = "", CHROMIUM: executablePath } = process.env;
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu"] });
try {
  const page = await browser.newPage({ viewport: { width: 640, height: 480 } });
  page.setDefaultTimeout(60_000);
  /** @type {Error[]} */
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  await page.goto(`http://${address}/play`);
  await page.getByLabel("Your name").fill("ann");
  await page.getByText("Join red").click();
  await page.locator("#tally", { hasText: "0 kills" }).waitFor();

  await page.mouse.click(320, 160);
  await page.locator("#tally", { hasText: "1 kill" }).waitFor();
  assert.equal(await page.locator("#feed").textContent(), "ann shot <i>bob</i>");

  await page.keyboard.down("d");
  await page.locator("#link", { hasText: "input lag" }).waitFor();
  await page.keyboard.up("d");
  // The answer to this comes after every step has been applied.
  await page.keyboard.press("q");
  await page.getByText("You have no gem").waitFor({ state: "attached" });
  assert.match((await page.locator("#link").textContent()) ?? "", /corrections 0$/);
  assert.deepEqual(errors, []);
} finally {
  await browser.close();
}
