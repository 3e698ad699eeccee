// The shapes of arrays.

import { checkInteger } from "./check.js";

/** @typedef {number | readonly number[]} Shape */

/**
 * @param {string} call
 * @param {Shape} shape
 */
export function parseShape(call, shape) {
  const lengths = Array.isArray(shape) ? [...shape] : [shape];
  lengths.forEach((length) => checkInteger(`${call}: a length of the shape`, length, 0));
  return /** @type {number[]} */ (lengths);
}

/** @param {readonly number[]} shape */
export function countOf(shape) {
  return shape.reduce((count, length) => count * length, 1);
}
