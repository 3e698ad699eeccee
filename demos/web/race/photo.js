// A photo's file. It is decoded when it is needed, since its pixels take far more room.

import { splitBitmap, turnUpright } from "./pixels.js";
import { takeOrientation } from "./webp.js";

/** @typedef {import("../work/pipeline.js").Picture} Picture */

// What the common browsers' canvases can hold.
const MAX_SIDE = 32_767;
const MAX_MEGAPIXELS = 110;
/** The longest side of the small copy that each photo keeps. */
const PREVIEW_SIDE = 640;

/**
 * Upright, as its EXIF orientation says.
 * @param {Blob} file
 */
async function decode(file) {
  const refuse = () => {
    throw new Error("it is no PNG, JPEG or WebP image, or it is damaged");
  };
  const { rest, orientation } = await takeOrientation(file).catch(refuse);
  const bitmap = await createImageBitmap(rest).catch(refuse);
  const { width, height } = bitmap;
  if (Math.max(width, height) > MAX_SIDE || width * height > MAX_MEGAPIXELS * 1e6) {
    bitmap.close();
    throw new Error(`it has ${width} × ${height} pixels, and the most is ${MAX_MEGAPIXELS} `
      + `megapixels and ${MAX_SIDE.toLocaleString("en")} on a side`);
  }
  return turnUpright(bitmap, orientation);
}

/**
 * Closes the bitmap.
 * @param {ImageBitmap} bitmap
 * @param {number} maxSide
 */
async function shrinkAndSplit(bitmap, maxSide) {
  const scale = maxSide / Math.max(bitmap.width, bitmap.height);
  const shrunk = scale >= 1 ? bitmap : await createImageBitmap(bitmap, {
    resizeWidth: Math.max(1, Math.round(bitmap.width * scale)),
    resizeHeight: Math.max(1, Math.round(bitmap.height * scale)),
    resizeQuality: "high",
  });
  try {
    return await splitBitmap(shrunk);
  } finally {
    shrunk.close();
    bitmap.close();
  }
}

export class Photo {
  #file;

  /**
   * @param {string} name
   * @param {Blob} file
   */
  static async open(name, file) {
    const bitmap = await decode(file);
    const { width, height } = bitmap;
    return new Photo(name, file, { width, height }, await shrinkAndSplit(bitmap, PREVIEW_SIDE));
  }

  /**
   * @param {string} name
   * @param {Blob} file
   * @param {{width: number, height: number}} size
   * @param {Picture} preview
   */
  constructor(name, file, { width, height }, preview) {
    this.#file = file;
    this.name = name;
    this.width = width;
    this.height = height;
    this.preview = preview;
  }

  /**
   * Whether a picture of this photo has its full size.
   * @param {Picture} picture
   */
  isWhole({ width, height }) {
    return width === this.width && height === this.height;
  }

  /**
   * Its pixels, scaled down if a side is longer than `maxSide`.
   * @param {number} maxSide
   */
  async pixels(maxSide) {
    const side = Math.max(this.width, this.height);
    const isPreview = Math.min(side, maxSide) === Math.min(side, PREVIEW_SIDE);
    return isPreview ? this.preview : shrinkAndSplit(await decode(this.#file), maxSide);
  }
}
