// float16 and bfloat16, for which JavaScript has no portable typed array.

/** @typedef {{fractionBits: number, bias: number}} HalfFormat */

export const FLOAT16 = { fractionBits: 10, bias: 15 };
export const BFLOAT16 = { fractionBits: 7, bias: 127 };

const SIGN = 0x8000;
const scratch = new DataView(new ArrayBuffer(8));

/**
 * @param {HalfFormat} format
 * @param {number} bits
 */
export function decodeHalf({ fractionBits, bias }, bits) {
  const one = 1 << fractionBits;
  const exponent = (bits & ~SIGN) >> fractionBits;
  const fraction = bits & (one - 1);
  let magnitude = fraction ? NaN : Infinity;
  if (exponent <= 2 * bias) {
    const scale = powerOfTwo(Math.max(exponent, 1) - bias - fractionBits);
    magnitude = (exponent ? one + fraction : fraction) * scale;
  }
  return bits & SIGN ? -magnitude : magnitude;
}

/**
 * Rounds to nearest, ties to even, straight from the double: by way of float32 it would round
 * twice.
 * @param {HalfFormat} format
 * @param {number} value
 */
export function encodeHalf({ fractionBits, bias }, value) {
  const one = 1 << fractionBits;
  const infinity = (2 * bias + 1) * one;
  if (Number.isNaN(value)) {
    return infinity + one / 2;
  }
  scratch.setFloat64(0, value);
  const top = scratch.getUint16(0);
  const exponent = Math.max(((top & ~SIGN) >> 4) - 1023, 1 - bias);
  // Doubles from 2^52 up have no fraction, so the addition does the rounding.
  const significand = Math.abs(value) * powerOfTwo(fractionBits - exponent) + 2 ** 52 - 2 ** 52;
  return (top & SIGN) + Math.min((exponent + bias - 1) * one + significand, infinity);
}

/**
 * The language does not promise that `**` is exact.
 * @param {number} exponent
 */
function powerOfTwo(exponent) {
  scratch.setUint32(0, (exponent + 1023) << 20);
  scratch.setUint32(4, 0);
  return scratch.getFloat64(0);
}
