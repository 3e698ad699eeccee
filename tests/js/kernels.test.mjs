import assert from "node:assert/strict";

import { ONE, suite, toolbox, until, values } from "./harness.mjs";

const ARGUMENTS = `
#include <stdio.h>
struct Pair { int a; float b; };
__global__ void wide(long long *out, long long a, unsigned long long b) { out[0] = a; out[1] = b; }
__global__ void real(double *out, double a) { *out = a; }
__global__ void mixed(float *out, Pair pair, float2 lanes, bool flag, const int *absent) {
    out[0] = pair.a; out[1] = pair.b; out[2] = lanes.y; out[3] = flag; out[4] = !absent;
}
__global__ void shape(int *out) {
    extern __shared__ int scratch[];
    if (threadIdx.x + threadIdx.y + blockIdx.x + blockIdx.y + blockIdx.z) return;
    scratch[0] = gridDim.z;
    out[0] = scratch[0]; out[1] = blockDim.y;
}
__global__ void greet(int number) { printf("hello %d%%s\\n", number); }
`;

async function compile(gpu) {
  return (await gpu.module(ARGUMENTS, ["wide", "real", "mixed", "shape", "greet"])).kernels;
}

suite("kernels", { max_message: "64K", max_queued: 500, cpu_threads: 2 }, (test) => {
  test("scalars arrive exactly", async (gpu) => {
    const { wide, real } = await compile(gpu);
    const integers = gpu.zeros(2, "int64");
    wide.launch(ONE, integers, -(2n ** 63n) + 1n, 2n ** 64n - 3n);
    assert.deepEqual(await values(integers), [-(2n ** 63n) + 1n, -3n]);
    assert.throws(() => wide.launch(ONE, integers, 2 ** 53, 0), /argument 2 .* use a BigInt/);
    const out = gpu.zeros(1, "float64");
    for (const value of [-0, NaN, Infinity, -Infinity, 0.1 + 0.2, 1e300, 5e-324]) {
      real.launch(ONE, out, value);
      assert.equal(await out.item(), value);
    }
  });

  test("structs, vectors, booleans, null and dimensions", async (gpu) => {
    const { mixed, shape } = await compile(gpu);
    const pair = new DataView(new ArrayBuffer(12), 4);
    pair.setInt32(0, -7, true);
    pair.setFloat32(4, 2.5, true);
    const out = gpu.zeros(5, "float32");
    mixed.launch(ONE, out, pair, [1, 3], true, null);
    pair.setInt32(0, 0);
    assert.deepEqual(await values(out), [-7, 2.5, 3, 1, 1]);
    assert.throws(() => mixed.launch(ONE, out, { a: 1 }, [1, 3], true, null), /pass its bytes/);
    const lengths = gpu.zeros(2, "int32");
    shape.launch({ grid: [1, 2, 3], block: [2, 4], shared: 16, device: 0 }, lengths);
    assert.deepEqual(await values(lengths), [3, 4]);
  });

  test("a module has options, headers, signatures and variables", async (gpu) => {
    const source = `#include "base.h"
      __constant__ int table[2];
      __device__ int total = BASE;
      template <int N> __global__ void add(int index) { total += N * FACTOR * table[index]; }`;
    const options = { options: ["-DFACTOR=10"], headers: { "base.h": "#define BASE 5" } };
    const kernel = await gpu.kernel(source, "add<2> as twice(index: sint32)", options);
    assert.deepEqual([kernel.name, kernel.parameters[0].name], ["twice", "index"]);
    (await kernel.module.variable("table", "int32")).write([3, 4]);
    const total = await kernel.module.variable("total", "int32");
    kernel.launch(ONE, 1);
    await assert.rejects(kernel.module.variable("absent", "int32"), { code: "not_found" });
    kernel.module.free();
    assert.equal(await total.item(), 85);
    assert.throws(() => kernel.launch(ONE, 1), /module has been freed/);
  });

  test("code that cannot be loaded is reported once", async (gpu) => {
    await assert.rejects(gpu.kernel("__global__ void k() { oops; }", "k"),
      { name: "GrdError", code: "compile_failed", message: /oops/, log: /oops/ });
    const isCpu = gpu.devices[0].kind === "cpu";
    await assert.rejects(gpu.kernel({ ptx: "nonsense" }, "k"),
      { code: isCpu ? "unsupported" : "compile_failed" });
    await assert.rejects(gpu.kernel({ cubin: new Uint8Array(64) }, "k"),
      { code: isCpu ? "unsupported" : "bad_request" });
    await assert.rejects(gpu.kernel("é".repeat(40_000), "k"), { message: /max_message/ });
    await assert.rejects(gpu.kernel(new Uint8Array(4), "k"), /\{cubin: bytes\}/);
    await gpu.sync();
  });

  test("a launch that makes no sense throws", async (gpu) => {
    const { put } = await toolbox(gpu);
    const out = gpu.zeros(1, "int32");
    assert.throws(() => put.launch(1, 1, out, 1), /expected options \{grid, block/);
    assert.throws(() => put.launch({ grid: 0.5, block: 1 }, out, 1), /grid must be a whole/);
    assert.throws(() => put.launch(ONE, out), /takes \(int\*, int\), but got 1/);
    assert.throws(() => put.launch(ONE, new Int32Array(1), 1), /argument 1 .* Int32Array/);
    assert.throws(() => put.launch(ONE, Promise.resolve(out), 1), /await missing/);
    assert.throws(() => put.launch(ONE, out, undefined), /argument 2 .* undefined/);
  });

  test("a launch leaves with no later call, and can be awaited late", async (gpu, daemon) => {
    const { put } = await toolbox(gpu);
    const task = put.launch({ ...ONE, tag: "alone" }, gpu.zeros(1, "int32"), 1);
    const other = await daemon.connect();
    await until(async () => (await other.dag()).some(({ tag }) => tag === "alone"));
    assert.equal(await task, undefined);
    await other.close();
  });

  test("an awaited launch does not wait for unrelated work", async (gpu) => {
    const { nap, put } = await toolbox(gpu);
    await gpu.zeros(1, "int32").fill(0);
    const slow = nap.launch(ONE, null, 1000).then(() => "slow");
    const quick = put.launch(ONE, gpu.zeros(1, "int32"), 1).then(() => "quick");
    assert.equal(await Promise.race([slow, quick]), "quick");
  });

  test("a flood beyond the daemon's limits loses nothing", async (gpu) => {
    const { add } = await toolbox(gpu);
    const [step, total] = [gpu.array(Int32Array.of(1)), gpu.zeros(1, "int32")];
    for (let round = 0; round < 10_000; round++) {
      add.launch(ONE, step, total);
    }
    assert.equal(await total.item(), 10_000);
  });

  test("output goes to its listeners, or else to the console", async (gpu, daemon) => {
    const { greet } = await compile(gpu);
    const heard = [];
    gpu.on("output", (event) => heard.push([event.id, event.text]));
    const task = greet.launch(ONE, 3);
    await task;
    assert.deepEqual(heard, [[task.id, "hello 3%s\n"]]);
    const { stdout } = daemon.run(`
      const gpu = await connect();
      (await gpu.kernel(${JSON.stringify(ARGUMENTS)}, "greet")).launch({ grid: 1, block: 1 }, 4);`);
    assert.equal(stdout, "hello 4%s\n");
  });
});
