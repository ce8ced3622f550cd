// The timeline of a replay, and the panels about its present tick.

import { hasCode, operate } from "./api.js";
import { byId, control, grouped, make, setText, toast } from "./dom.js";

/** @import { Caveat, Status } from "./api.js" */

/** @typedef {{kind: string, name?: string, key?: string, entity?: string, value: string}} Input */
/** @typedef {{what: string, stage: string, processor?: string, input?: Input, fields?: {field: string, from?: string, to?: string}[]}} Change */

const SEEK_TIME = 300_000;
const INPUTS_SHOWN = 50;

export class Timeline {
  /** @type {Status | undefined} Set while the node is a replay. */
  #status;
  /** @type {number | undefined} The tick that the user has asked for, until the replay is there. */
  #wanted;
  /** What the marks and each panel were last made for. */
  #shown = { marks: "", inputs: "", changes: "" };
  #moved;

  /** @param {() => Promise<unknown>} moved Shows the world again after a seek. */
  constructor(moved) {
    this.#moved = moved;
    control("scrub").oninput = () => this.#seek(control("scrub").valueAsNumber);
    byId("back").onclick = () => this.#seek(this.#tick - 1);
    byId("forward").onclick = () => this.#seek(this.#tick + 1);
    byId("timeline").onsubmit = (event) => {
      event.preventDefault();
      this.#seek(control("go-to").valueAsNumber);
    };
  }

  get #tick() {
    return this.#wanted ?? this.#status?.tick ?? 0;
  }

  /** @param {Status} status */
  show(status) {
    const { replay } = status;
    this.#status = replay && status;
    document.body.classList.toggle("replay", Boolean(replay));
    if (!replay) return;
    for (const id of ["scrub", "go-to"]) Object.assign(control(id), { min: replay.firstTick, max: replay.lastTick });
    setText("last-tick", `of ${grouped(replay.lastTick)}`);
    this.#showTick();
    const here = replay.caveats.filter(({ from, to }) => from <= status.tick && status.tick <= to);
    setText("caveat", here.map(({ detail }) => detail).join("; "));
    const marks = JSON.stringify(replay);
    if (marks !== this.#shown.marks) byId("marks").replaceChildren(...replay.caveats.map((caveat) => mark(caveat, replay)));
    this.#shown.marks = marks;
  }

  #showTick() {
    const replay = this.#status?.replay;
    control("scrub").valueAsNumber = this.#tick;
    if (document.activeElement !== byId("go-to")) control("go-to").valueAsNumber = this.#tick;
    control("back").disabled = this.#tick === replay?.firstTick;
    control("forward").disabled = this.#tick === replay?.lastTick;
  }

  /**
   * One seek is under way at a time, and of those that are asked for meanwhile only the last is made.
   * @param {number} tick For one in a gap, the replay goes on past the gap.
   */
  async #seek(tick) {
    const busy = this.#wanted !== undefined;
    const gap = this.#status?.replay?.caveats.find(({ kind, from, to }) => kind === "gap" && from <= tick && tick <= to);
    this.#wanted = !gap ? tick : tick < this.#tick ? gap.from - 1 : gap.to + 1;
    this.#showTick();
    if (busy) return;
    byId("timeline").ariaBusy = "true";
    for (let asked; asked !== this.#wanted;) {
      asked = this.#wanted;
      await operate("Seek", { tick: String(asked) }, SEEK_TIME).catch(toast);
      await this.#moved().catch(() => {}); // the next poll says what is wrong with the node
    }
    this.#wanted = undefined;
    byId("timeline").ariaBusy = "false";
    this.#showTick();
  }

  /**
   * Fills the panels once the replay stands still, since a trace runs the tick a second time. Calls must not overlap.
   * @param {string} selected An entity, or "".
   */
  async refresh(selected) {
    const status = this.#status;
    if (!status) return;
    const still = status.state !== "running" && this.#wanted === undefined;
    const ticks = { from: String(status.tick), to: String(status.tick) };
    const place = `${status.clusterId} ${status.tick}`;
    byId("changed").hidden = !selected;
    await this.#fill("inputs", still && place, async () => {
      const { inputs = [], range } = await operate("ListInputs", { ...ticks, limit: INPUTS_SHOWN });
      const rows = inputs.map((/** @type {Input} */ input) => make("li", "", ...describeInput(input)));
      return range.more ? [...rows, note(`Only the first ${INPUTS_SHOWN}. “coordinator history inputs” lists all.`)] : rows;
    });
    await this.#fill("changes", still && selected && `${place} ${selected}`, async () => {
      const { changes = [] } = await operate("TraceEntity", { ...ticks, entity: selected }, SEEK_TIME);
      return changes.map(describeChange);
    });
  }

  /**
   * @param {"inputs" | "changes"} id A list.
   * @param {string | false} subject What it is to show. Without one it is emptied.
   * @param {() => Promise<HTMLElement[]>} fetchRows
   */
  async #fill(id, subject, fetchRows) {
    if (subject && subject === this.#shown[id]) return;
    this.#shown[id] = "";
    setText(`${id}-tick`, "");
    byId(id).replaceChildren(note(subject ? "Replaying…" : "Shown once the replay stands still."));
    if (!subject) return;
    const { tick = 0, replay } = this.#status ?? {};
    const starts = tick === replay?.firstTick || replay?.caveats.some(({ kind, to }) => kind === "gap" && to + 1 === tick);
    try {
      const rows = starts ? [note("The history has only the state after this tick.")] : await fetchRows();
      byId(id).replaceChildren(...(rows.length > 0 ? rows : [note("None.")]));
    } catch (error) {
      byId(id).replaceChildren(note(/** @type {Error} */ (error).message.replace(/^refused: /, "")));
      if (!hasCode(error, "failed_precondition")) return; // to try again
    }
    setText(`${id}-tick`, `tick ${grouped(tick)}`);
    this.#shown[id] = subject;
  }
}

/** @param {string} text */
const note = (text) => make("li", "hint", text);

/** @type {(caveat: Caveat, history: {firstTick: number, lastTick: number}) => HTMLElement} */
function mark({ kind, from, to, detail }, { firstTick, lastTick }) {
  const share = (/** @type {number} */ ticks) => `${(100 * ticks) / Math.max(1, lastTick - firstTick)}%`;
  const element = make("span", "");
  Object.assign(element.style, { left: share(from - firstTick), width: share(to - from) });
  element.title = detail;
  element.dataset.kind = kind;
  return element;
}

/** @param {string} [json] The node escapes characters such as "<", which text on a page has no need of. */
const readable = (json) => (json ? JSON.stringify(JSON.parse(json)) : "none");

/** @param {Input} input */
function describeInput({ kind, name, key, entity, value }) {
  return [make("b", "", name || kind), ` ${key ?? entity ?? ""} `, make("i", "", value === "{}" ? "" : readable(value))];
}

/** @param {string[]} values Before and after. Two fractions are cut to five digits, or as many as tell them apart. */
function shortened(values) {
  if (values.some((value) => Number.isNaN(Number(value)))) return values;
  for (let digits = 5; digits < 17; digits++) {
    const short = values.map((value) => (value.includes(".") ? String(Number(Number(value).toPrecision(digits))) : value));
    if (short[0] !== short[1]) return short;
  }
  return values;
}

/** @param {Change} change */
function describeChange({ what, stage, processor, input, fields = [] }) {
  const author = processor ? [make("b", "", processor)] : input ? describeInput(input) : [];
  const lines = fields.map(({ field, from, to }) => {
    const values = [readable(from), readable(to)];
    return Object.assign(make("div", "", make("i", "", `${field} `), shortened(values).join(" → ")), { title: values.join(" → ") });
  });
  return make("li", "", make("div", "author", `${stage} `, ...author, what === "changed" ? "" : ` · ${what}`), ...lines);
}
