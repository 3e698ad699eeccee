// Element types, and the passage between host data and an array's bytes. Typed arrays and lists
// hold values, which are converted; an ArrayBuffer or a DataView holds bytes, which are not.

import { checkChoice, describe } from "./check.js";
import { BFLOAT16, FLOAT16, decodeHalf, encodeHalf } from "./half.js";

/**
 * What `read` gives for each type.
 * @typedef {{bool: Uint8Array, int8: Int8Array, int16: Int16Array, int32: Int32Array,
 *   int64: BigInt64Array, uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array,
 *   uint64: BigUint64Array, float16: Float32Array, bfloat16: Float32Array, float32: Float32Array,
 *   float64: Float64Array, complex64: Float32Array, complex128: Float64Array}} HostArrays
 */
/** @typedef {keyof HostArrays} Dtype */
/** @typedef {HostArrays[Dtype] | Uint8ClampedArray} TypedArray */
/** @typedef {number | bigint | boolean} Scalar */
/** @typedef {TypedArray | readonly Scalar[] | ArrayBuffer | DataView} HostData */

/**
 * What `item` gives.
 * @template {Dtype} D
 * @typedef {D extends "bool" ? boolean : D extends "int64" | "uint64" ? bigint
 *   : D extends "complex64" | "complex128" ? [number, number] : number} Item
 */

/**
 * The type that host data gives an array when none is named.
 * @template T
 * @typedef {T extends Float32Array ? "float32" : T extends Float64Array ? "float64"
 *   : T extends Int8Array ? "int8" : T extends Int16Array ? "int16"
 *   : T extends Int32Array ? "int32" : T extends BigInt64Array | readonly bigint[] ? "int64"
 *   : T extends Uint8Array | Uint8ClampedArray ? "uint8" : T extends Uint16Array ? "uint16"
 *   : T extends Uint32Array ? "uint32" : T extends BigUint64Array ? "uint64"
 *   : T extends readonly number[] ? "float64" : T extends readonly boolean[] ? "bool"
 *   : Dtype} DtypeOf
 */

/**
 * @typedef {object} Layout
 * @property {{new (source: any): TypedArray, BYTES_PER_ELEMENT: number}} Storage
 * @property {number} [lanes] Numbers in one element, if more than one.
 * @property {[Scalar, Scalar]} [range] The least and the greatest value of an integer.
 * @property {import("./half.js").HalfFormat} [half]
 */

/** @type {Record<Dtype, Layout>} */
const LAYOUTS = {
  bool: { Storage: Uint8Array, range: [0, 1] },
  int8: { Storage: Int8Array, range: [-0x80, 0x7f] },
  int16: { Storage: Int16Array, range: [-0x8000, 0x7fff] },
  int32: { Storage: Int32Array, range: [-0x80000000, 0x7fffffff] },
  int64: { Storage: BigInt64Array, range: [-(2n ** 63n), 2n ** 63n - 1n] },
  uint8: { Storage: Uint8Array, range: [0, 0xff] },
  uint16: { Storage: Uint16Array, range: [0, 0xffff] },
  uint32: { Storage: Uint32Array, range: [0, 0xffffffff] },
  uint64: { Storage: BigUint64Array, range: [0, 2n ** 64n - 1n] },
  float16: { Storage: Uint16Array, half: FLOAT16 },
  bfloat16: { Storage: Uint16Array, half: BFLOAT16 },
  float32: { Storage: Float32Array },
  float64: { Storage: Float64Array },
  complex64: { Storage: Float32Array, lanes: 2 },
  complex128: { Storage: Float64Array, lanes: 2 },
};

/**
 * By a typed array's tag, which holds across realms and for Node's Buffer, or by what a list holds.
 * @type {Record<string, Dtype | undefined>}
 */
const NATURAL_DTYPES = {
  Int8Array: "int8",
  Int16Array: "int16",
  Int32Array: "int32",
  BigInt64Array: "int64",
  Uint8Array: "uint8",
  Uint8ClampedArray: "uint8",
  Uint16Array: "uint16",
  Uint32Array: "uint32",
  BigUint64Array: "uint64",
  Float16Array: "float16",
  Float32Array: "float32",
  Float64Array: "float64",
  bigint: "int64",
  boolean: "bool",
};

/** @param {unknown} data */
function tagOf(data) {
  return String(Object(data)[Symbol.toStringTag]);
}

/**
 * @param {string} call
 * @param {Dtype} dtype
 */
export function checkDtype(call, dtype) {
  checkChoice(`${call}: the dtype`, dtype, Object.keys(LAYOUTS));
}

/** @param {Dtype} dtype */
export function elementSize(dtype) {
  const { Storage, lanes = 1 } = LAYOUTS[dtype];
  return Storage.BYTES_PER_ELEMENT * lanes;
}

/**
 * The memory of a buffer or of any view on one, not copied.
 * @param {unknown} data
 */
export function bytesOf(data) {
  if (ArrayBuffer.isView(data)) {
    return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  }
  const isBuffer = tagOf(data) === "ArrayBuffer" || tagOf(data) === "SharedArrayBuffer";
  return isBuffer ? new Uint8Array(/** @type {ArrayBuffer} */ (data)) : undefined;
}

/**
 * @param {string} call
 * @param {HostData} data
 * @returns {Dtype}
 */
export function inferDtype(call, data) {
  if (Array.isArray(data)) {
    return NATURAL_DTYPES[typeof data[0]] ?? "float64";
  }
  const dtype = NATURAL_DTYPES[tagOf(data)];
  if (!dtype) {
    throw bytesOf(data) ? new TypeError(`${call}: raw bytes need a dtype`) : notData(call, data);
  }
  return dtype;
}

/**
 * @param {string} call
 * @param {unknown} data
 */
function notData(call, data) {
  const expected = "a typed array, a flat list, an ArrayBuffer or a DataView";
  return new TypeError(`${call}: expected ${expected}, but got ${describe(data)}`);
}

/**
 * The result shares the data's memory where no conversion is needed.
 * @param {string} call
 * @param {HostData} data
 * @param {Dtype} dtype
 */
export function encodeElements(call, data, dtype) {
  const { Storage, lanes } = LAYOUTS[dtype];
  const natural = NATURAL_DTYPES[tagOf(data)];
  const isStored = natural === dtype || (lanes && natural && LAYOUTS[natural].Storage === Storage);
  const needsConversion = Array.isArray(data) || (natural && !isStored);
  const values = /** @type {ArrayLike<Scalar>} */ (data);
  const bytes = bytesOf(needsConversion ? convert(call, values, dtype) : data);
  if (!bytes) {
    throw notData(call, data);
  }
  if (bytes.length % elementSize(dtype)) {
    const hint = lanes ? ", each a real part and then an imaginary one" : "";
    throw new RangeError(`${call}: the data is no whole number of ${dtype} elements${hint}`);
  }
  return bytes;
}

/**
 * Refuses what the daemon would refuse in a scalar, where a typed array would wrap or truncate.
 * @param {string} call
 * @param {ArrayLike<Scalar>} values
 * @param {Dtype} dtype
 */
function convert(call, values, dtype) {
  const { Storage, range, half } = LAYOUTS[dtype];
  const stored = new Storage(values.length);
  const isWide = range && Storage.BYTES_PER_ELEMENT === 8;
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    if (typeof value !== "number" && typeof value !== "bigint" && typeof value !== "boolean") {
      const hint = Array.isArray(value) ? "; flatten the list, and give a shape" : "";
      throw new TypeError(`${call}: element ${index} is ${describe(value)}, not a number${hint}`);
    }
    const number = Number(value);
    let fits;
    if (range) {
      const isExact = typeof value === "bigint" || Number.isSafeInteger(number);
      fits = isExact && value >= range[0] && value <= range[1];
      stored[index] = isWide ? BigInt(fits && value) : number;
    } else {
      stored[index] = half ? encodeHalf(half, number) : number;
      const rounded = half ? decodeHalf(half, Number(stored[index])) : stored[index];
      fits = Number.isFinite(rounded) || !Number.isFinite(number);
    }
    if (!fits) {
      const hint = isWide && typeof value === "number" ? " (use a BigInt from 2^53 up)" : "";
      throw new RangeError(`${call}: element ${index}, ${value}, does not fit ${dtype}${hint}`);
    }
  }
  return stored;
}

/**
 * @template {Dtype} D
 * @param {ArrayBuffer} buffer
 * @param {D} dtype
 */
export function decodeElements(buffer, dtype) {
  const { Storage, half } = LAYOUTS[dtype];
  let values = new Storage(buffer);
  if (half) {
    values = new Float32Array(new Uint16Array(buffer)).map((bits) => decodeHalf(half, bits));
  }
  return /** @type {HostArrays[D]} */ (values);
}

/**
 * @template {Dtype} D
 * @param {ArrayBuffer} buffer
 * @param {D} dtype
 */
export function decodeItem(buffer, dtype) {
  const values = decodeElements(buffer, dtype);
  const first = dtype === "bool" ? values[0] !== 0 : values[0];
  return /** @type {Item<D>} */ (LAYOUTS[dtype].lanes ? [first, values[1]] : first);
}
