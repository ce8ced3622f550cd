// Puts Throng's compact encoding and @colyseus/schema through the same ticks of one drift world,
// in turns, and prints both with their ratios. Run `npm ci`, then `node compare.js [ROUNDS]`.

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { Decoder, Encoder, schema, StateView, t } from "@colyseus/schema";

const SIZE = 1000;
const TICK_RATE = 30;
const workload = { entities: 10000, views: 100, radius: 82, "warm-up": 30, ticks: 90 };

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

// Sixteen bits over the world's width is its smallest encoding that is about as fine as a 0.01 grid.
const coordinate = () => t.quantized({ min: 0, max: SIZE, bits: 16 });
const Drifter = schema({ x: coordinate(), y: coordinate() }, "Drifter");
const State = schema({ drifters: t.map(Drifter).view() }, "State");
Encoder.BUFFER_SIZE = 16 << 20;

// Only encode, encodeView and discardChanges are timed. Setting fields and choosing each view's entities are not.
function colyseus(trace) {
  const state = new State();
  const encoder = new Encoder(state);
  const drifters = Array.from({ length: workload.entities }, (_, i) => {
    const drifter = new Drifter();
    state.drifters.set(String(i), drifter);
    return drifter;
  });
  const clients = Array.from({ length: workload.views }, () => ({ view: new StateView(), sees: new Uint8Array(workload.entities) }));
  const replica = new State();
  const decoder = new Decoder(replica);

  const times = [];
  const sums = { bytes: 0, changes: 0, entities: 0, worstError: 0 };
  for (let tick = 0; tick < workload["warm-up"] + workload.ticks; tick++) {
    const at = trace.subarray(2 * workload.entities * tick);
    const changed = drifters.map((drifter, i) => {
      const { x, y } = drifter;
      drifter.x = at[2 * i];
      drifter.y = at[2 * i + 1];
      return drifter.x !== x || drifter.y !== y;
    });
    const counts = clients.map((client, followed) => updateView(client, followed, at, drifters, changed));

    const start = performance.now();
    const cursor = { offset: 0 };
    encoder.encode(cursor);
    const shared = cursor.offset;
    const messages = clients.map(({ view }) => encoder.encodeView(view, shared, cursor));
    encoder.discardChanges();
    const time = performance.now() - start;

    decoder.decode(messages[0]);
    if (tick < workload["warm-up"]) continue;
    times.push(time);
    if (replica.drifters.size !== counts[0].entities) throw new Error(`the first view holds ${replica.drifters.size} entities, not ${counts[0].entities}`);
    replica.drifters.forEach(({ x, y }, key) => {
      sums.worstError = Math.max(sums.worstError, Math.abs(x - at[2 * key]), Math.abs(y - at[2 * key + 1]));
    });
    messages.forEach((message, i) => {
      sums.bytes += message.length;
      sums.changes += counts[i].changes;
      sums.entities += counts[i].entities;
    });
  }
  const frames = workload.ticks * workload.views;
  return {
    entitiesPerView: sums.entities / frames, bytesPerView: sums.bytes / frames, bytesPerChange: sums.bytes / sums.changes,
    framesMs: median(times), worstError: sums.worstError,
  };
}

function updateView({ view, sees }, followed, at, drifters, changed) {
  const count = { entities: 0, changes: 0 };
  for (let i = 0; i < drifters.length; i++) {
    const inside = (at[2 * i] - at[2 * followed]) ** 2 + (at[2 * i + 1] - at[2 * followed + 1]) ** 2 <= workload.radius ** 2;
    if (inside) count.entities++;
    if (inside && (changed[i] || !sees[i])) count.changes++;
    if (inside && !sees[i]) view.add(drifters[i]);
    if (!inside && sees[i]) view.remove(drifters[i]);
    sees[i] = Number(inside);
  }
  return count;
}

function report(ours, theirs) {
  const middle = (runs, pick) => median(runs.map(pick));
  const row = (name, digits, pick, pickOurs = pick) => {
    const [a, b] = [middle(ours, pickOurs), middle(theirs, pick)];
    console.log(name.padEnd(44), a.toFixed(digits).padStart(9), b.toFixed(digits).padStart(9), (b / a).toFixed(1).padStart(7));
  };
  console.log("".padEnd(44), "Throng".padStart(9), "Colyseus".padStart(9), "ratio".padStart(7));
  row("entities in a view", 1, (r) => r.entitiesPerView);
  row("worst error of a coordinate", 4, (r) => r.worstError);
  row("bytes a changed entity", 2, (r) => r.bytesPerChange);
  row("kbit/s a view", 1, (r) => (r.bytesPerView * 8 * TICK_RATE) / 1000);
  row(`ms a tick for ${workload.views} frames`, 2, (r) => r.framesMs);
  row("  with the feed from shards to gateway", 2, (r) => r.framesMs, (r) => r.framesMs + r.feedMs);
  row("  with that feed encoded for another node", 2, (r) => r.framesMs, (r) => r.framesMs + r.feedMs + r.wireMs);
  console.log("allocations a tick, feed included".padEnd(44), middle(ours, (r) => r.allocations).toFixed(0).padStart(9));
}

const rounds = Number(process.argv[2] ?? 3);
if (!(Number.isInteger(rounds) && rounds > 0)) {
  console.error("usage: node compare.js [ROUNDS]");
  process.exit(2);
}
const folder = mkdtempSync(join(tmpdir(), "throng-bench-"));
try {
  const program = join(folder, "viewbench.exe");
  const file = join(folder, "trace");
  execFileSync("go", ["build", "-o", program, "./replication/internal/viewbench"], { cwd: new URL("../..", import.meta.url), stdio: "inherit" });
  const flags = Object.entries({ ...workload, trace: file }).map(([name, value]) => `-${name}=${value}`);
  const [ours, theirs] = [[], []];
  for (let round = 0; round < rounds; round++) {
    ours.push(JSON.parse(execFileSync(program, flags, { encoding: "utf8" })));
    theirs.push(colyseus(new Float64Array(new Uint8Array(readFileSync(file)).buffer)));
  }
  report(ours, theirs);
} finally {
  rmSync(folder, { recursive: true });
}
