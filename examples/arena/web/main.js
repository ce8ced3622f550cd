// Joins the game, and runs the loop that reads the controls and draws.

import { call, connect } from "/client/index.js";

import { Controls } from "./controls.js";
import { element, Hud } from "./hud.js";
import { Player } from "./player.js";
import { Scene } from "./scene.js";

const form = /** @type {HTMLFormElement} */ (element("join"));
const canvas = /** @type {HTMLCanvasElement} */ (element("field"));
const controls = new Controls(canvas);

/**
 * A node without a secret lets the page admit its own player. A real game asks its backend for the token.
 * @param {string} key
 * @param {string} team
 */
async function join(key, team) {
  const { token } = await call(location.origin, "Admit", { key, data: btoa(team) });
  play(await connect({ addresses: [location.origin], token }));
}

/** @param {import("/client/index.js").Client} client */
function play(client) {
  const scene = new Scene(canvas, client);
  const hud = new Hud(client);
  const player = new Player(client, controls, scene);
  let request = requestAnimationFrame(function loop(now) {
    request = requestAnimationFrame(loop);
    const tick = client.clock.tick(now);
    const at = player.update(now, tick);
    if (!at) return;
    scene.draw(now, tick, at, controls.pointer);
    hud.draw(at, player);
  });
  client.on("close", (reason) => {
    cancelAnimationFrame(request);
    showForm(reason);
  });
  element("hud").hidden = false;
}

/** @param {Error} [problem] */
function showForm(problem) {
  element("problem").textContent = problem?.message ?? "";
  element("hud").hidden = true;
  form.hidden = false;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const fields = new FormData(form, event.submitter);
  form.hidden = true;
  join(String(fields.get("name")), String(fields.get("team"))).catch(showForm);
});
