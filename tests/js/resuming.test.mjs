import assert from "node:assert/strict";
import { once } from "node:events";
import { connect as connectSocket, createServer } from "node:net";
import { join } from "node:path";
import { it } from "node:test";

import { connect } from "../../clients/js/grd.js";
import { Daemon, ONE, suite, toolbox, until, values } from "./harness.mjs";

const LARGE = Int32Array.from({ length: 6 << 20 }, (_, index) => index);

/** Passes connections on to the daemon. `onPair` gets the two sockets of each. */
async function relay(daemon, name, onPair) {
  const address = join(daemon.folder, name);
  const server = createServer({ allowHalfOpen: true }, (near) => {
    const far = connectSocket({ path: daemon.socket, allowHalfOpen: true });
    near.on("error", () => {}).on("close", () => far.destroy()).pipe(far).pipe(near);
    far.on("error", () => near.destroy()).unref();
    onPair(near.unref(), far);
  });
  await once(server.listen(address).unref(), "listening");
  return address;
}

/** Restarts the daemon while `from` is held up, after it has given a megabyte. */
async function restartMidway(daemon, from, to) {
  await new Promise((resolve) => {
    const start = from.bytesRead;
    from.on("data", function check() {
      if (from.bytesRead - start > 1 << 20) {
        from.off("data", check).unpipe(to);
        resolve();
      }
    });
  });
  await daemon.restart();
  from.pipe(to);
}

function resumesOf(gpu) {
  const durations = [];
  gpu.on("resume", ({ durationMs }) => durations.push(durationMs));
  return durations;
}

suite("resuming", { resume_grace_ms: 100 }, (test) => {
  test("another client's fault costs nothing, and is heard of", async (gpu, daemon) => {
    const vandal = await daemon.connect({ name: "vandal" });
    const [{ add }, { stray }] = [await toolbox(gpu), await toolbox(vandal)];
    const [resumes, faults] = [resumesOf(gpu), []];
    gpu.on("fault", ({ code, kernel, name }) => faults.push([code, kernel, name]));
    const x = gpu.array(Int32Array.of(21));
    const waits = [x.wait(), gpu.open("later", { wait: true })];
    await gpu.status();

    await assert.rejects(stray.launch(ONE, 16), { code: "fault", message: /illegal memory/ });
    await until(() => resumes.length);
    vandal.array([5]).publish("later");
    add.launch(ONE, x, x);
    x.signal();
    const [version, opened] = await Promise.all(waits);
    assert.deepEqual([version, await opened.item(), await x.item()], [1, 5, 42]);
    assert.deepEqual(faults, [["fault", "stray", "vandal"]]);
    assert.ok(resumes.length === 1 && resumes[0] > 0);
    const { restarts, recent_faults: [fault], draining } = await gpu.status();
    assert.deepEqual([restarts, fault.client, draining], [1, vandal.id, false]);
    await vandal.close();
  });

  test("each launch runs once through restarts in a row, over TCP too", async (local, daemon) => {
    const remote = await daemon.connect({ address: daemon.url, token: daemon.token });
    let isOver = false;
    const work = [local, remote].map(async (gpu) => {
      const { add } = await toolbox(gpu);
      const [one, sum] = [gpu.array(Int32Array.of(1)), gpu.zeros(1, "int32")];
      return async () => {
        const resumes = resumesOf(gpu);
        for (let count = 300; !isOver; count += 300) {
          Array.from({ length: 300 }, () => add.launch(ONE, one, sum));
          assert.equal(await sum.item(), count);
        }
        await gpu.sync();
        assert.ok(resumes.length);
      };
    });
    const running = (await Promise.all(work)).map((run) => run());
    for (let round = 0; round < 4; round++) {
      await daemon.restart();
    }
    isOver = true;
    await Promise.all(running);
    await remote.close();
  });

  test("a large write and a large read go on from their middles", async (_, daemon) => {
    let sockets;
    const address = await relay(daemon, "large", (...pair) => (sockets = pair));
    const gpu = await connect({ address });
    const resumes = resumesOf(gpu);
    const array = gpu.array(LARGE);
    await restartMidway(daemon, sockets[0], sockets[1]);
    await gpu.sync();
    const [read] = await Promise.all([array.read(), restartMidway(daemon, sockets[1], sockets[0])]);
    assert.deepEqual(read, LARGE);
    assert.equal(resumes.length, 2);
    await gpu.close();
  });

  test("a refusal that meets a restart still surfaces, and close waits", async (_, daemon) => {
    const gpu = await daemon.connect();
    gpu.zeros(1, "int8").fill(300);
    await daemon.restart();
    await assert.rejects(gpu.close(), { code: "bad_request" });
  });

  test("a script resumes however long it was busy, and still exits", async (_, daemon) => {
    const { status, stdout, stderr } = daemon.run(`
      process.chdir("${daemon.folder}");
      const gpu = await connect({ address: "grd.sock" });
      const x = gpu.array([3]);
      await gpu.sync();
      process.chdir("/");
      process.kill(${daemon.child.pid}, "SIGHUP");
      let resumes = 0;
      gpu.on("resume", () => resumes++);
      // The turns of the event loop that a resume needs take longer than resume_grace_ms.
      const busy = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150);
      while (!resumes) await new Promise((resolve) => setImmediate(resolve, busy()));
      console.log(await x.item());`);
    assert.deepEqual([status, stdout], [0, "3\n"], stderr);
  });

  test("a first connection that ends unanswered is tried again", async (_, daemon) => {
    let count = 0;
    const address = await relay(daemon, "first", (near, far) => {
      count++;
      if (count === 1) {
        near.destroy();
      } else if (count === 2) {
        far.once("data", () => near.unpipe(far).once("data", () => near.destroy()).resume());
      }
    });
    const gpu = await connect({ address });
    assert.deepEqual([await values(gpu.array([1])), count], [[1], 3]);
    await gpu.close();
  });

  test("a link that breaks without a restart is lost, and says why", async (_, daemon) => {
    let socket;
    const gpu = await connect({ address: await relay(daemon, "cut", (near) => (socket = near)) });
    socket.destroy();
    await assert.rejects(gpu.status(), { code: "connection", message: /no longer knows this/ });
  });

  test("a launch fails at its timeout", async (gpu) => {
    const { nap } = await toolbox(gpu);
    const late = { code: "timeout", message: "launch nap: still running after 20 ms" };
    await assert.rejects(nap.launch({ ...ONE, timeoutMs: 20 }, null, 500), late);
    assert.throws(() => nap.launch({ ...ONE, timeoutMs: 0 }, null, 0), /timeoutMs must be/);
  });
});

it("a daemon that dies while it restarts is lost", async () => {
  const daemon = await Daemon.start();
  let count = 0;
  const address = await relay(daemon, "doomed", () => count++ && daemon.child.kill("SIGKILL"));
  const gpu = await connect({ address });
  const waiting = gpu.zeros(1, "int8").wait();
  daemon.child.kill("SIGHUP");
  await assert.rejects(waiting, { code: "connection", message: /lost the connection/ });
  await daemon.stop("SIGKILL");
});
