// The header and the panels about the cluster.

import { operate } from "./api.js";
import { byId, control, counted, grouped, hasSelection, make, milliseconds, press, setText, swatch, toast } from "./dom.js";
import { assignColors, nodeColor } from "./palette.js";
import { showTerritories, spares } from "./territories.js";

/** @import { Status, World } from "./api.js" */

const COMMAND_TIME = 120_000;

/** @param {() => Promise<unknown>} refresh Fetches and shows the status. */
export function bindControls(refresh) {
  /** @type {(button: string, method: string, request?: object, done?: string) => Promise<void>} */
  const command = (button, method, request, done) => press(button, async () => {
    await operate(method, request, COMMAND_TIME);
    if (done) toast(done);
    await refresh();
  });
  byId("pause").onclick = () => command("pause", byId("pause").textContent === "Resume" ? "Resume" : "Pause");
  byId("step").onclick = () => command("step", "Step", { ticks: 1 });
  byId("move").onsubmit = (event) => {
    event.preventDefault();
    const shard = control("move-shard").valueAsNumber;
    const node = control("move-node").value;
    command("move-button", "MoveShard", { shard, node }, `Shard ${shard} runs on ${node}, and is pinned there until “coordinator rebalance”.`);
  };
}

/**
 * @param {string} state
 * @param {string} detail What is wrong, if anything.
 */
function showState(state, detail) {
  setText("state", state);
  byId("state").dataset.state = state;
  setText("banner", detail);
  byId("banner").hidden = !detail;
  setText("pause", state === "paused" || state === "halted" ? "Resume" : "Pause");
  control("pause").disabled = !["running", "paused", "halted"].includes(state);
  control("step").disabled = control("move-button").disabled = !["running", "paused"].includes(state);
}

/**
 * Says that the page's own node does not answer, marks what it last said as stale, and offers the other nodes.
 * @param {Status | undefined} last
 * @param {Date} since When it last answered.
 */
export function showDisconnected(last, since) {
  if (byId("state").dataset.state === "disconnected") return;
  const age = last ? ` The figures are from ${since.toLocaleTimeString()}.` : "";
  showState("disconnected", `${last?.node ? `Node ${last.node}` : "The node"} does not answer.${age} Trying again…`);
  document.body.classList.add("stale");
  setText("rate", "–");
  setText("checkpoint", "");
  if (!last) return;
  showNodes(last, 0, true);
  const links = last.nodes.filter((node) => node.name !== last.node && node.apiAddress).map((node) =>
    Object.assign(make("a", "", node.name), { href: `${location.protocol}//${node.apiAddress}/` }));
  if (links.length > 0) byId("banner").append(make("span", "others", "Open another node:", ...links));
}

/** @type {(status: Status, world: World | undefined) => void} */
export function showStatus(status, world) {
  const { tickTimes, checkpoint, halt } = status;
  document.body.classList.remove("stale");
  assignColors(status);
  showState(status.state, status.detail || (status.degraded ? "Degraded: some shard lacks a second checkpoint copy." : ""));
  document.title = `${status.simulation} · Throng inspector`;
  setText("simulation", status.simulation);
  setText("tick", grouped(status.tick));
  setText("rate", status.state === "running" ? grouped(Math.round(tickTimes.rate)) : "0");
  setText("entities", grouped(status.entities));
  setText("tick-time", `${milliseconds(tickTimes.p50Ms)} · p99 ${milliseconds(tickTimes.p99Ms)}`);
  setText("checkpoint", checkpoint ? `checkpoint ${Math.round(checkpoint.ageSeconds ?? 0)} s ago` : "");
  byId("halt").hidden = !halt;
  if (halt) {
    const place = halt.processor ? `, shard ${halt.shard ?? 0}, processor ${halt.processor}` : "";
    setText("halt-message", `Tick ${halt.tick ?? 0}${place}: ${halt.message ?? ""}`);
    setText("halt-stack", halt.stack ?? "");
  }
  if (!hasSelection("nodes")) showNodes(status, world?.tickRate ?? 0, false);
  showShard(status);
  showTerritories(status);
}

/** @type {(status: Status, tickRate: number, stale: boolean) => void} */
function showNodes(status, tickRate, stale) {
  const idle = spares(status);
  byId("nodes").replaceChildren(...status.nodes.map((node) => {
    const used = Math.max(0, node.shards - idle.filter((shard) => shard.node === node.name).length);
    const color = nodeColor(status, node.name);
    const load = Math.min(1, (node.costMs * tickRate) / 1000 / node.workers);
    const bar = make("div", "");
    Object.assign(bar.style, { width: `${100 * load}%`, background: color });
    const silent = stale && node.name === status.node;
    const known = !node.alive ? "dead" : node.drained ? "drained" : node.draining ? "draining" : node.name === status.leader ? "leader" : "";
    const role = silent ? "no answer" : stale ? "unknown" : known;
    const line = make("div", "line", swatch(color), make("b", "", node.name), make("span", "hint", role),
      make("span", "hint", stale ? "" : `${counted(used, "shard", "shards")} · ${Math.round(100 * load)}% load`));
    return make("li", node.alive && !silent ? "" : "dead", line, make("div", "bar", bar));
  }));

  // The list is replaced only when it changes, which would close it under the user's hand.
  const select = /** @type {HTMLSelectElement} */ (byId("move-node"));
  const names = status.nodes.filter((node) => node.alive).map((node) => node.name);
  if (JSON.stringify(names) !== JSON.stringify([...select.options].map((option) => option.value))) {
    select.replaceChildren(...names.map((name) => new Option(name, name, false, name === select.value)));
  }
}

/** @param {Status} status Shows the shard whose ID is in the form. */
export function showShard(status) {
  const { shards } = status;
  const input = control("move-shard");
  const shard = shards[input.valueAsNumber];
  input.max = String(Math.max(0, shards.length - 1));
  const facts = shard && [
    `${shard.pinned ? "Pinned to" : "On"} ${shard.node}`,
    spares(status).includes(shard) ? "spare" : counted(shard.entities, "entity", "entities"),
    shard.rooms && counted(shard.rooms, "room", "rooms"),
    `${milliseconds(shard.costMs)} a tick`,
  ];
  setText("shard", facts ? facts.filter(Boolean).join(" · ") : "");
}
