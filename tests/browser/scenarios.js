// What tests/e2e/test_javascript_browser.py runs in a page. Each function gives what it saw.

import { connect } from "../../clients/js/grd.js";

const SOURCE = `
__global__ void invert(unsigned char *pixels) {
    unsigned char *pixel = pixels + 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    for (int channel = 0; channel < 3; channel++) pixel[channel] = 255 - pixel[channel];
}`;
const SIZE = 512;

function outcomeOf(promise) {
  return promise.then(() => "done", ({ code, message }) => `${code}: ${message}`);
}

export async function invertCanvas(options) {
  const context = new OffscreenCanvas(SIZE, SIZE).getContext("2d");
  context.fillStyle = "rgb(10, 20, 30)";
  context.fillRect(0, 0, SIZE, SIZE);

  const gpu = await connect(options);
  const finished = new Promise((resolve) => gpu.on("progress", (event) => resolve(event.tag)));
  const invert = await gpu.kernel(SOURCE, "invert");
  const pixels = gpu.array(context.getImageData(0, 0, SIZE, SIZE).data, { shape: [SIZE, SIZE, 4] });
  const launch = invert.launch({ grid: SIZE * 2, block: SIZE / 2, tag: "a", timed: true }, pixels);
  context.putImageData(new ImageData(new Uint8ClampedArray(await pixels.readBytes()), SIZE), 0, 0);
  const colours = new Set(new Uint32Array(context.getImageData(0, 0, SIZE, SIZE).data.buffer));
  const seen = { colours: [...colours], tag: await finished, name: (await launch).name };
  await gpu.close();
  return seen;
}

export async function answerPython(options) {
  const gpu = await connect(options);
  const question = await gpu.open("question");
  const answer = gpu.array((await question.read()).map((value) => value + 1n));
  answer.publish("answer", { keep: true });
  const aborted = question.wait(0, { signal: AbortSignal.timeout(10) }).catch(({ name }) => name);
  const seen = await aborted;
  await gpu.close();
  return seen;
}

export async function forgetRefusal(options) {
  const gpu = await connect(options);
  const array = gpu.zeros(1, "int8");
  array.fill(300);
  await new Promise((resolve) => setTimeout(resolve, 50));
  return [await outcomeOf(array.read()), await outcomeOf(array.read())];
}

export function tryConnecting(options) {
  return outcomeOf(connect(options));
}

export async function startWaiting(options) {
  const gpu = await connect(options);
  globalThis.waiting = outcomeOf(gpu.zeros(1, "int8").wait());
  await gpu.status();
}
