import assert from "node:assert/strict";
import { getEventListeners } from "node:events";

import { ONE, suite, toolbox, values } from "./harness.mjs";

suite("sharing", {}, (test) => {
  test("a consumer sees each round of a producer", async (producer, daemon) => {
    const consumer = await daemon.connect({ address: daemon.url, token: daemon.token });
    const { put } = await toolbox(producer);
    const opening = consumer.open("frame", { wait: true });
    const frame = producer.zeros([2, 1], "int32", { order: "F" });
    frame.publish("frame");
    const seen = await opening;
    assert.deepEqual([seen.dtype, seen.shape, seen.order, seen.writable],
      ["int32", [2, 1], "F", false]);
    for (let round = 1; round <= 3; round++) {
      put.launch({ grid: 1, block: 2 }, frame, round);
      const signalled = frame.signal();
      assert.equal(await seen.wait(round - 1), round);
      assert.deepEqual(await values(seen), [round, round]);
      assert.equal(await signalled, round);
    }
    await assert.rejects(seen.fill(0), { code: "forbidden" });
    assert.throws(() => frame.at(0).publish("part"), /not to a view/);
    await assert.rejects(frame.publish("frame"), /^GrdError: publish: .*frame/);

    const waiting = assert.rejects(seen.wait(3), { code: "dependency_failed" });
    await producer.close();
    await waiting;
    await consumer.close();
  });

  test("work outlasts a script that just ends, and a kept name its client", async (gpu, daemon) => {
    const { status, stderr } = daemon.run(`
      const array = (await connect()).zeros(1, "int32");
      array.publish("kept", { keep: true, writable: true });
      for (let round = 1; round <= 2000; round++) array.fill(round);`);
    assert.equal(status, 0, stderr);
    assert.deepEqual((await gpu.published()).map(({ name, keep }) => [name, keep]),
      [["kept", true]]);
    const kept = await gpu.open("kept");
    await gpu.unpublish("kept");
    assert.equal(await kept.item(), 2000);
    assert.equal(await kept.signal(), 1);
    await assert.rejects(gpu.open("kept"), { code: "not_found" });
  });

  test("waits end by timeout, by signal and by close", async (gpu) => {
    const array = gpu.zeros(1, "int8");
    const waits = [
      (options) => gpu.open("never", { wait: true, ...options }),
      (options) => array.wait(0, options),
    ];
    for (const wait of waits) {
      const controller = new AbortController();
      const { signal } = controller;
      await assert.rejects(wait({ timeoutMs: 10.5, signal }), { code: "timeout" });
      assert.equal(getEventListeners(signal, "abort").length, 0);
      await assert.rejects(wait({ timeoutMs: -1 }), RangeError);
      setTimeout(() => controller.abort(new Error("enough")), 10);
      await assert.rejects(wait({ signal }), /enough/);
      await assert.rejects(wait({ signal }), /enough/);
      assert.equal(await array.item(), 0);
    }
    const ended = waits.map((wait) => assert.rejects(wait({}), { code: "cancelled" }));
    await gpu.close();
    await Promise.all(ended);
  });

  test("a signal behind a refused launch announces nothing", async (gpu) => {
    const { put } = await toolbox(gpu);
    const array = gpu.zeros(1, "int32");
    const results = await Promise.allSettled([put.launch(ONE, array, 0.5), array.signal()]);
    assert.deepEqual(results.map(({ reason }) => reason.code),
      ["bad_request", "dependency_failed"]);

    put.launch(ONE, array, 0.5);
    array.signal();
    await assert.rejects(array.wait(0), { code: "bad_request", message: /launch put/ });
    assert.equal(await array.signal(), 1);
  });
});
