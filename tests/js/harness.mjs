// Real daemons for the tests. GRD_BIN and GRD_TEST_DEVICES mean what they do in tests/e2e, and
// GRD_TEST_CACHE may name a folder that keeps compiled kernels.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { after, before, describe, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { connect } from "../../clients/js/grd.js";

export const BIN = process.env.GRD_BIN
  ?? fileURLToPath(new URL("../../build/bin", import.meta.url));
const ENTRY = new URL("../../clients/js/grd.js", import.meta.url);
// More launches than a stream takes ahead, whatever the kernel's history says.
const JAM_COUNT = 300;

const SOURCE = `
__device__ long long now_ns() {
#ifdef GRD_CPU_DEVICE
    return clock64();
#else
    long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
#endif
}
__global__ void nap(int *out, int ms) {
    for (long long end = now_ns() + ms * 1000000LL; now_ns() < end;) __nanosleep(200000);
    if (out) *out += 1;
}
__global__ void put(int *out, int value) { out[threadIdx.x] = value; }
__global__ void add(const int *in, int *out) { out[threadIdx.x] += in[threadIdx.x]; }
__global__ void stray(int address) { *(volatile int *)(long long)address = 1; }
`;

export const ONE = { grid: 1, block: 1 };

export async function until(condition) {
  const deadline = Date.now() + 30_000;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `timed out: ${condition}`);
    await sleep(5);
  }
}

export async function toolbox(gpu) {
  const { kernels } = await gpu.module(SOURCE, ["nap", "put", "add", "stray"]);
  /** Keeps an array busy, so that tasks sent now that use it are not issued for that long. */
  const jam = (array, ms) => {
    for (let index = 0; index < JAM_COUNT; index++) {
      kernels.nap.launch(ONE, array, index ? 0 : ms);
    }
  };
  return { ...kernels, jam };
}

export class Daemon {
  folder = mkdtempSync(join(tmpdir(), "grd-"));
  socket = join(this.folder, "grd.sock");
  log = "";

  static async start(settings = {}) {
    const daemon = new Daemon();
    const all = {
      socket: daemon.socket,
      listen: "127.0.0.1:0",
      devices: process.env.GRD_TEST_DEVICES ?? "auto",
      cache_dir: process.env.GRD_TEST_CACHE ?? join(daemon.folder, "cache"),
      ...settings,
    };
    const options = Object.entries(all).flatMap(([key, value]) => ["--set", `${key}=${value}`]);
    daemon.child = spawn(join(BIN, "grd"), options, { stdio: ["ignore", "ignore", "pipe"] });
    daemon.exit = once(daemon.child, "exit");
    daemon.child.stderr.on("data", (text) => (daemon.log += text));
    await until(() => {
      assert.equal(daemon.child.exitCode, null, daemon.log);
      return (daemon.url = /(wss?:\/\/\S+)\s/.exec(daemon.log)?.[1]);
    });
    daemon.token = readFileSync(`${daemon.socket}.token`, "utf8").trim();
    return daemon;
  }

  connect(options) {
    return connect({ address: this.socket, ...options });
  }

  /** Upgrades it, and waits until the new program serves. */
  async restart() {
    const count = () => this.log.split("restarting in place").length;
    const before = count();
    this.child.kill("SIGHUP");
    await until(() => count() > before);
    await (await this.connect()).close();
  }

  /** Runs a module, which has `connect`, in a process of its own that finds this daemon. */
  run(script, variables = {}) {
    const text = `import { connect } from "${ENTRY}";\n${script}`;
    const env = { ...process.env, GRD_ADDRESS: this.socket, GRD_TOKEN: "", ...variables };
    const options = ["--expose-gc", "--input-type=module", "--eval", text];
    return spawnSync(process.execPath, options, { env, encoding: "utf8", timeout: 60_000 });
  }

  /** Asserts a clean exit, which under a sanitizer means no leak. */
  async stop(signal = "SIGTERM") {
    this.child.kill(signal);
    const [status] = await this.exit;
    rmSync(this.folder, { recursive: true, force: true });
    assert.equal(status, signal === "SIGTERM" ? 0 : null, this.log);
  }
}

/**
 * A suite with one daemon. Each test gets a new client, whose `close` must have no failure left
 * to report.
 */
export function suite(title, settings, define) {
  describe(title, () => {
    let daemon;
    before(async () => (daemon = await Daemon.start(settings)));
    after(() => daemon.stop());
    define((name, body) => it(name, async () => {
      const gpu = await daemon.connect();
      await body(gpu, daemon);
      await gpu.close();
    }));
  });
}

export async function values(array) {
  return [...(await array.read())];
}
