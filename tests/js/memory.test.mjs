import assert from "node:assert/strict";
import process from "node:process";

import { suite, until, values } from "./harness.mjs";

const MIB = 1 << 20;
const SETTINGS = { devices: "cpu,cpu", user_memory: "4M", device_memory: "4M" };

/** The devices on which the client's tasks ran, in order. */
async function placements(gpu) {
  await gpu.sync();
  const tasks = (await gpu.dag()).filter(({ client }) => client === gpu.id);
  return tasks.map(({ name, device }) => `${name} ${device}`);
}

suite("placement and memory", SETTINGS, (test) => {
  test("writes and preloads take a device", async (gpu) => {
    const x = gpu.array([1, 2, 3], { device: 1 });
    x.at(0).fill(4, { device: 0 });
    x.at(1).copyFrom(x.at(0), { device: 1 });
    x.at(2).write([5], { device: 0 });
    assert.deepEqual(await placements(gpu), ["write 1", "fill 0", "copy 1", "write 0"]);
    const large = gpu.zeros(MIB, "uint8");
    await large.preload({ device: 1 });
    const { devices } = await gpu.status();
    assert.deepEqual(devices.map((device) => device.memory_used >= large.length), [false, true]);
    assert.deepEqual(await values(x), [4, 4, 5]);
    assert.throws(() => x.preload({ device: 2 }), /preload: the device must be .* 0 to 1/);
    assert.throws(() => x.read({ device: 0 }), /no option "device"/);
  });

  test("a view pins its whole array, within the pinned share", async (gpu) => {
    const pinned = async () => (await gpu.status()).users[0].pinned;
    const [x, y] = [2 * MIB, MIB].map((size) => gpu.zeros(size, "uint8"));
    await x.at(0).pin();
    assert.equal(await pinned(), 2 * MIB);
    await assert.rejects(y.pin().then(), /pinned_share/);
    x.unpin();
    await y.pin();
    assert.equal(await pinned(), MIB);
  });

  test("a refusal by quota is what the next wait reports", async (gpu) => {
    const first = gpu.zeros(3 * MIB, "uint8");
    const x = gpu.array(new Uint8Array(2 * MIB));
    await assert.rejects(x.read().then(), { code: "out_of_memory", message: /^array: .*quota/ });
    first.free();
    assert.equal(await gpu.zeros(2 * MIB, "uint8").at(0).item(), 0);
  });

  test("the priority is known, and the status can be watched", async (_, daemon) => {
    const gpu = await daemon.connect({ priority: "low" });
    assert.equal(gpu.priority, "low");
    let status;
    const stop = gpu.on("status", (event) => (status = event));
    await until(() => status);
    stop();
    const own = status.clients.find(({ id }) => id === gpu.id);
    assert.deepEqual([own.priority, own.pid], ["low", process.pid]);
    assert.equal(status.users[0].limits.memory, 4 * MIB);
    await gpu.close();
  });
});
