// What tests/e2e/test_javascript_browser.py runs in a page. Each function gives what it saw.

import { connect } from "../../clients/js/grd.js";

const SOURCE = `
__global__ void invert(unsigned char *pixels) {
    unsigned char *pixel = pixels + 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    for (int channel = 0; channel < 3; channel++) pixel[channel] = 255 - pixel[channel];
}`;
const STRAY = "__global__ void stray(long long address) { *(volatile int *)address = 1; }";
const ADD = "__global__ void add(int *sum, int value) { *sum += value; }";
const SIZE = 512;
const ONE = { grid: 1, block: 1 };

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

export async function outliveFault(options) {
  const [gpu, vandal] = [await connect(options), await connect(options)];
  const [add, stray] = [await gpu.kernel(ADD, "add"), await vandal.kernel(STRAY, "stray")];
  const resumed = new Promise((resolve) => gpu.on("resume", resolve));
  const fault = new Promise((resolve) => gpu.on("fault", resolve));
  const sum = gpu.array(Int32Array.of(40));
  const version = sum.wait();
  await gpu.sync();
  const crash = await outcomeOf(stray.launch(ONE, 16));
  const { durationMs } = await resumed;
  add.launch(ONE, sum, 2);
  sum.signal();
  const seen = { sum: await sum.item(), version: await version, kernel: (await fault).kernel };
  await Promise.all([gpu.close(), vandal.close()]);
  return { ...seen, crash, durationMs };
}

/** `holdUp` is the test's: it restarts the daemon once the transfer that follows is under way. */
export async function transferThroughRestarts(options) {
  const gpu = await connect(options);
  const data = Int32Array.from({ length: 6 << 20 }, (_, index) => index);
  let resumes = 0;
  gpu.on("resume", () => resumes++);
  await globalThis.holdUp("write");
  const array = gpu.array(data);
  await gpu.sync();
  await globalThis.holdUp("read");
  const read = await array.read();
  await gpu.close();
  return { resumes, wrong: data.filter((value, index) => read[index] !== value).length };
}

export async function startWaiting(options) {
  const gpu = await connect(options);
  globalThis.waiting = outcomeOf(gpu.zeros(1, "int8").wait());
  await gpu.status();
}
