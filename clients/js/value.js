// Scalars on the wire. JSON has no NaN, infinity, -0 or 64-bit integer, so those travel as strings.

import { describe } from "./check.js";

/**
 * A list is a complex number, or the lanes of a vector such as float4.
 * @typedef {import("./dtype.js").Scalar | readonly (number | bigint)[]} Value
 */

/**
 * @param {string} what
 * @param {unknown} value
 * @param {import("./dtype.js").Dtype | undefined} dtype
 */
export function encodeValue(what, value, dtype) {
  return Array.isArray(value)
    ? Array.from(value, (lane) => encodeScalar(what, lane, dtype))
    : encodeScalar(what, value, dtype);
}

/**
 * @param {string} what
 * @param {unknown} value
 * @param {import("./dtype.js").Dtype | undefined} dtype
 */
function encodeScalar(what, value, dtype) {
  if (typeof value === "boolean") {
    return Number(value);
  }
  if (typeof value === "bigint") {
    return String(value);
  }
  if (typeof value !== "number") {
    throw new TypeError(`${what} must be a number, but is ${describe(value)}`);
  }
  if (Number.isNaN(value)) {
    return "nan";
  }
  if (!Number.isFinite(value)) {
    return value < 0 ? "-inf" : "inf";
  }
  if ((dtype === "int64" || dtype === "uint64") && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    throw new RangeError(`${what} is ${value}, which may have been rounded; use a BigInt`);
  }
  return Object.is(value, -0) ? "-0" : value;
}

/** @param {Uint8Array} bytes */
export function encodeBytes(bytes) {
  return { bytes: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) };
}
