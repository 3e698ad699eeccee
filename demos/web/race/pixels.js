// Between a canvas's interleaved pixels and the pipeline's planes.

/** @typedef {import("../work/pipeline.js").Picture} Picture */

// A large picture goes in strips of about so many pixels, and the page breathes between them.
const STRIP_PIXELS = 1 << 20;
const THUMBNAIL_SIDE = 128;
const THUMBNAIL_SAMPLES = 2;
/** The canvas matrix for each EXIF orientation that is not upright. */
const TURNS = new Map([
  [2, [-1, 0, 0, 1]], [3, [-1, 0, 0, -1]], [4, [1, 0, 0, -1]],
  [5, [0, 1, 1, 0]], [6, [0, 1, -1, 0]], [7, [0, -1, -1, 0]], [8, [0, -1, 1, 0]],
]);

/**
 * @param {{width: number, height: number}} size
 * @param {(top: number, rows: number) => void} visit
 */
async function forEachStrip({ width, height }, visit) {
  const step = Math.ceil(STRIP_PIXELS / width);
  for (let top = 0; top < height; top += step) {
    if (top) {
      await new Promise((resolve) => setTimeout(resolve));
    }
    visit(top, Math.min(step, height - top));
  }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
function prepare(canvas, width, height) {
  Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  if (!context) {
    throw new Error(`this browser has no canvas of ${width} × ${height} pixels`);
  }
  return context;
}

/**
 * Closes the bitmap, unless it gives that back.
 * @param {ImageBitmap} bitmap
 * @param {number} orientation As in EXIF.
 */
export async function turnUpright(bitmap, orientation) {
  const turn = TURNS.get(orientation);
  if (!turn) {
    return bitmap;
  }
  const [a, b, c, d] = turn;
  const [width, height] = a ? [bitmap.width, bitmap.height] : [bitmap.height, bitmap.width];
  const context = prepare(document.createElement("canvas"), width, height);
  context.setTransform(a, b, c, d, a + c < 0 ? width : 0, b + d < 0 ? height : 0);
  context.drawImage(bitmap, 0, 0);
  bitmap.close();
  return createImageBitmap(context.canvas);
}

/**
 * A picture without colour gets one channel, and an opaque one no alpha.
 * @param {ImageBitmap} bitmap
 * @returns {Promise<Picture>}
 */
export async function splitBitmap(bitmap) {
  const { width, height } = bitmap;
  const context = prepare(document.createElement("canvas"), width, height);
  context.drawImage(bitmap, 0, 0);
  const [red, green, blue, alpha] = Array.from({ length: 4 }, () => new Uint8Array(width * height));
  let colourfulness = 0;
  let opacity = 255;
  await forEachStrip(bitmap, (top, rows) => {
    const { data } = context.getImageData(0, top, width, rows);
    for (let from = 0, to = top * width; from < data.length; from += 4, to++) {
      red[to] = data[from];
      green[to] = data[from + 1];
      blue[to] = data[from + 2];
      alpha[to] = data[from + 3];
      colourfulness |= (red[to] ^ green[to]) | (red[to] ^ blue[to]);
      opacity &= alpha[to];
    }
  });
  const channels = colourfulness ? [red, green, blue] : [red];
  return { width, height, channels, alpha: opacity === 255 ? undefined : alpha };
}

/**
 * Paints on a new canvas, so that two paintings under way cannot mix.
 * @param {Picture} picture
 */
export async function paint(picture) {
  const { width, height, channels: [red, green = red, blue = red], alpha } = picture;
  const context = prepare(document.createElement("canvas"), width, height);
  await forEachStrip(picture, (top, rows) => {
    const strip = new ImageData(width, rows);
    const { data } = strip;
    for (let from = top * width, to = 0; to < data.length; from++, to += 4) {
      data[to] = red[from];
      data[to + 1] = green[from];
      data[to + 2] = blue[from];
      data[to + 3] = alpha ? alpha[from] : 255;
    }
    context.putImageData(strip, 0, top);
  });
  return context.canvas;
}

/**
 * The middle square of a picture. It is sampled, so its cost does not grow with the picture.
 * @param {Picture} picture
 */
export function paintThumbnail({ width, height, channels: [red, green = red, blue = red], alpha }) {
  const side = Math.min(width, height);
  const sampleCount = THUMBNAIL_SIDE * THUMBNAIL_SAMPLES;
  const placeSamples = (/** @type {number} */ length) => Array.from({ length: sampleCount },
    (_, index) => Math.floor((length - side) / 2 + (index + 0.5) * side / sampleCount));
  const [columns, rows] = [placeSamples(width), placeSamples(height)];
  const sums = new Uint16Array(4 * THUMBNAIL_SIDE ** 2);
  for (let y = 0; y < sampleCount; y++) {
    const rowStart = Math.floor(y / THUMBNAIL_SAMPLES) * THUMBNAIL_SIDE;
    for (let x = 0; x < sampleCount; x++) {
      const from = rows[y] * width + columns[x];
      const to = 4 * (rowStart + Math.floor(x / THUMBNAIL_SAMPLES));
      sums[to] += red[from];
      sums[to + 1] += green[from];
      sums[to + 2] += blue[from];
      sums[to + 3] += alpha ? alpha[from] : 255;
    }
  }
  const thumbnail = new ImageData(THUMBNAIL_SIDE, THUMBNAIL_SIDE);
  thumbnail.data.set(sums.map((sum) => sum / THUMBNAIL_SAMPLES ** 2));
  const context = prepare(document.createElement("canvas"), THUMBNAIL_SIDE, THUMBNAIL_SIDE);
  context.putImageData(thumbnail, 0, 0);
  return context.canvas;
}
