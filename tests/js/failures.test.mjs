import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { ONE, suite, toolbox, values } from "./harness.mjs";

const REFUSED = { code: "bad_request", message: /^launch put: argument 2 .*not a whole number/ };

suite("failures", {}, (test) => {
  test("a refusal surfaces once, at the next wait, with the stack of its call", async (gpu) => {
    const { put } = await toolbox(gpu);
    const out = gpu.array(Int32Array.of(1));
    const culprit = () => put.launch(ONE, out, 0.5);
    const { id } = culprit();
    put.launch(ONE, out, 2);
    await gpu.status();
    await assert.rejects(out.read(), { ...REFUSED, request: id, stack: /at culprit/, others: [] });
    assert.equal(await out.item(), 1);
    put.launch(ONE, out, 3);
    assert.equal(await out.item(), 3);
  });

  test("no work runs and no read succeeds until the refusal is reported", async (gpu) => {
    const { put } = await toolbox(gpu);
    const pauses = [() => {}, () => sleep(0), () => sleep(60), () => void gpu.sync()];
    for (const pause of pauses) {
      const out = gpu.zeros(1, "int32");
      put.launch(ONE, out, 0.5);
      await pause();
      const [first, second] = [out.read(), out.read()];
      await assert.rejects(first, REFUSED);
      await assert.rejects(second, { code: "dependency_failed", message: /launch put/ });
      assert.equal(await out.item(), 0);
    }
    const out = gpu.zeros(1, "int32");
    put.launch(ONE, out, 0.5);
    await sleep(60);
    out.fill(5);
    await assert.rejects(gpu.sync(), REFUSED);
    assert.equal(await out.item(), 0);
  });

  test("a read that is sent behind an awaited refusal fails too", async (gpu) => {
    const { put } = await toolbox(gpu);
    const out = gpu.zeros(1, "int32");
    const [launch, read] = await Promise.allSettled([put.launch(ONE, out, 0.5), out.read()]);
    assert.equal(launch.reason.code, "bad_request");
    assert.equal(read.reason.cause, launch.reason);
    assert.equal(await out.item(), 0);
  });

  test("awaiting the task itself reports its failure, however late", async (gpu) => {
    const { put } = await toolbox(gpu);
    const out = gpu.zeros(1, "int32");
    for (const pause of [() => {}, () => sleep(0), () => sleep(60)]) {
      const task = put.launch(ONE, out, 0.5);
      out.fill(9);
      await pause();
      await assert.rejects(task, REFUSED);
      out.fill(1);
      assert.equal(await out.item(), 1);
    }
  });

  test("a refused array surfaces, not the calls that used it", async (gpu) => {
    const array = gpu.zeros(Array(33).fill(1), "int8");
    array.fill(1);
    await assert.rejects(array.read(), { message: /^zeros: .*shape/, others: [] });
    array.free();
  });

  test("cancelled work is no failure, but what it would have written is spoiled", async (gpu) => {
    const { put, add, jam } = await toolbox(gpu);
    const out = gpu.zeros(1, "int32");
    jam(out, 400);
    const single = put.launch(ONE, out, 1);
    const tagged = [1, 2, 3].map(() => add.launch({ ...ONE, tag: "stale" }, out, out));
    const [count, isInTime] = await Promise.all([gpu.cancel("stale"), single.cancel()]);
    assert.deepEqual([count, isInTime], [3, true]);
    await gpu.sync();
    await assert.rejects(tagged[0], { code: "cancelled" });
    await assert.rejects(out.read(), { code: "dependency_failed" });
    assert.equal(await single.cancel(), false);

    await assert.rejects(put.launch(ONE, out, 4), { code: "dependency_failed" });
    put.launch(ONE, out.as("out"), 4);
    assert.deepEqual(await values(out), [4]);
  });

  test("close waits for work, reports what nobody heard, and is final", async (_, daemon) => {
    const gpu = await daemon.connect();
    const { nap, put } = await toolbox(gpu);
    const out = gpu.zeros(1, "int32");
    const closings = [];
    gpu.on("close", (event) => closings.push(event));
    nap.launch(ONE, out, 100);
    const read = out.item();
    put.launch(ONE, out, 0.5);
    await assert.rejects(gpu.close(), REFUSED);
    assert.equal(await read, 1);
    assert.deepEqual(closings, [{ error: undefined }]);
    assert.throws(() => out.fill(1), { code: "connection", message: "fill: the client is closed" });
    await assert.rejects(gpu.status(), /closed/);
    out.free();
  });

  test("a failure that nothing waited for fails the process at exit", async (_, daemon) => {
    const { status, stdout, stderr } = daemon.run(`
      (await connect()).zeros(1, "int8").fill(300);
      setTimeout(() => console.log("still running"), 100);`);
    assert.deepEqual([status, stdout], [1, "still running\n"]);
    assert.match(stderr, /nothing waited.*fill: .*300 is out of range/);
  });
});

suite("faults", { devices: "cpu" }, (test) => {
  test("a crashed kernel surfaces at a read of its output, with any others", async (gpu) => {
    const crash = await gpu.kernel("__global__ void crash(int *out) { __trap(); }", "crash");
    const [first, second] = [gpu.zeros(1, "int32"), gpu.zeros(1, "int32")];
    const { id } = crash.launch(ONE, first);
    await assert.rejects(first.read(), { code: "fault", request: id, message: /^launch crash/ });
    await assert.rejects(first.read(), { code: "dependency_failed" });

    crash.launch(ONE, first.as("out"));
    crash.launch(ONE, second);
    const error = await gpu.sync().catch((thrown) => thrown);
    assert.deepEqual([error, ...error.others].map(({ code }) => code), ["fault", "fault"]);
  });
});
