// A WebP file's EXIF orientation, which Chromium ignores though it heeds a JPEG's and a PNG's.

const ORIENTATION_TAG = 0x112;
const UPRIGHT = 1;

/**
 * @param {DataView} view
 * @param {number} at
 */
function nameAt(view, at) {
  return String.fromCharCode(...[0, 1, 2, 3].map((index) => view.getUint8(at + index)));
}

/**
 * Where the EXIF data starts. Like its caller, it throws a RangeError at the file's end.
 * @param {DataView} view
 */
function findExif(view) {
  let chunk = 12;
  while (nameAt(view, chunk) !== "EXIF") {
    const size = view.getUint32(chunk + 4, true);
    chunk += 8 + size + size % 2;
  }
  // Some programs keep the six bytes that it starts with in a JPEG.
  return chunk + (nameAt(view, chunk + 8) === "Exif" ? 14 : 8);
}

/**
 * Gives the orientation, and leaves "upright" in its place.
 * @param {DataView} view
 */
function clearOrientation(view) {
  const exif = findExif(view);
  const isLittle = nameAt(view, exif).startsWith("II");
  const table = exif + view.getUint32(exif + 4, isLittle);
  for (let index = 0; index < view.getUint16(table, isLittle); index++) {
    const entry = table + 2 + 12 * index;
    if (view.getUint16(entry, isLittle) === ORIENTATION_TAG) {
      const orientation = view.getUint16(entry + 8, isLittle);
      view.setUint16(entry + 8, UPRIGHT, isLittle);
      return orientation;
    }
  }
  return UPRIGHT;
}

/**
 * Takes the orientation out of a WebP file, so that no browser applies it a second time.
 * @param {Blob} file Of any kind.
 * @returns {Promise<{rest: Blob, orientation: number}>}
 */
export async function takeOrientation(file) {
  if (await file.slice(8, 12).text() !== "WEBP") {
    return { rest: file, orientation: UPRIGHT };
  }
  const view = new DataView(await file.arrayBuffer());
  try {
    const orientation = clearOrientation(view);
    return { rest: new Blob([view]), orientation };
  } catch {
    // It has no EXIF data, or that is cut short.
    return { rest: file, orientation: UPRIGHT };
  }
}
