// The client for Throng worlds. Start with connect().

export { call } from "./api.js";
export { Client, connect, MAX_PENDING } from "./client.js";
export { Clock } from "./clock.js";
export { Entity } from "./entity.js";
export { ThrongError } from "./error.js";
export { Mirror } from "./mirror.js";
export { Predictor } from "./predictor.js";
export { Stage } from "./stage.js";

/** @typedef {import("./client.js").Options} Options */
/** @typedef {import("./client.js").Selection} Selection */
/** @typedef {import("./layout.js").Schema} Schema */
/** @typedef {import("./mirror.js").WorldEvent} WorldEvent */
/** @typedef {import("./stage.js").Mode} Mode */
/**
 * @template S, I
 * @template [F=Record<string, any>]
 * @typedef {import("./predictor.js").Prediction<S, I, F>} Prediction
 */
/**
 * @template [F=Record<string, any>]
 * @typedef {import("./mirror.js").Frame<F>} Frame
 */
