import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { it } from "node:test";

import { dialDefault } from "../../clients/js/dial-node.js";
import { connect } from "../../clients/js/grd.js";
import { openLink } from "../../clients/js/link.js";
import { BIN, Daemon, ONE, suite, toolbox, until } from "./harness.mjs";

suite("connecting", {}, (test) => {
  test("the environment gives the address, the token and the user's socket", async (_, daemon) => {
    const script = "console.log((await (await connect()).status()).clients.at(-1).user);";
    const remote = daemon.run(script, { GRD_ADDRESS: daemon.url, GRD_TOKEN: daemon.token });
    assert.equal(remote.stdout, "token\n", remote.stderr);
    const local = daemon.run("console.log((await (await connect()).status()).pid);",
      { GRD_ADDRESS: "", XDG_RUNTIME_DIR: daemon.folder });
    assert.equal(Number(local.stdout), daemon.child.pid, local.stderr);
  });

  test("a kicked client is told so", async (gpu, daemon) => {
    const kickNewest = async () => {
      const { id } = (await gpu.status()).clients.at(-1);
      execFileSync(join(BIN, "grctl"), ["-a", daemon.socket, "kick", String(id)]);
    };
    const idle = await daemon.connect();
    const closing = new Promise((resolve) => idle.on("close", resolve));
    await kickNewest();
    await closing;
    await assert.rejects(idle.status(), { code: "connection", message: /has kicked this/ });
    // Node drops the unread closing frame when a write fails first.
    const busy = await daemon.connect();
    await kickNewest();
    await assert.rejects(busy.status(), { code: "connection", message: /kicked/ });
  });

  test("the system's socket is tried second", async (_, daemon) => {
    const [absent, { signal }] = [join(daemon.folder, "absent"), new AbortController()];
    const link = await dialDefault(absent, daemon.socket, signal);
    assert.equal(link.address, daemon.socket);
    link.close();
    await assert.rejects(dialDefault(absent, `${absent}2`, signal), /absent or .*absent2: /);
  });

  test("each failure says what to do", async (_, daemon) => {
    const base = daemon.url.replace("/v1", "");
    const cases = [
      [{ address: join(daemon.folder, "absent") }, /no such socket; start grd, or set GRD_ADDRESS/],
      [{ address: base, token: "wrong" }, /refused the token; .*token_file/],
      [{ address: base, token: "" }, /needs a token; .*GRD_TOKEN/],
      [{ address: `${base}/v2` }, /answered 404 \(grd has a WebSocket at \/v1/],
      [{ address: base.replace("ws", "http") }, /of the form ws:\/\/HOST:PORT/],
      [{ address: daemon.socket, priority: "urgent" }, /priority/],
      [{ address: base, caFile: "ca.pem" }, /caFile needs a wss:/],
      [{ address: base.replace("ws", "wss") }, /ws:\/\//],
      [{ name: 7 }, /the name must be a string/],
      [daemon.socket, /expected options/],
    ];
    for (const [options, pattern] of cases) {
      await assert.rejects(connect(options), pattern);
    }
  });

  test("a peer that says nothing is given up on", async (_, daemon) => {
    const address = join(daemon.folder, "mute");
    const server = createServer((socket) => socket.resume()).listen(address);
    await once(server, "listening");
    await assert.rejects(connect({ address, timeoutMs: 50 }), /no answer in time/);
    server.close();
  });

  test("a full daemon's words are shown, and the system's is not tried", async (_, daemon) => {
    const address = join(daemon.folder, "full");
    const refusal = "HTTP/1.1 503 Service Unavailable\r\n\r\ntoo many\x1b connections\n";
    const server = createServer((socket) => socket.once("data", () => socket.end(refusal)));
    await once(server.listen(address), "listening");
    const full = { code: "limit", message: /full: it answered 503 \(too many connections\)$/ };
    await assert.rejects(connect({ address }), full);
    await assert.rejects(dialDefault(address, daemon.socket, new AbortController().signal), full);
    server.close();
  });
});

it("a killed daemon fails all that is pending, and all that follows", async () => {
  const daemon = await Daemon.start();
  const [gpu, idle] = [await daemon.connect(), await daemon.connect()];
  const { nap } = await toolbox(gpu);
  const out = gpu.zeros(1, "int32");
  const closed = new Promise((resolve) => gpu.on("close", resolve));
  const lost = { code: "connection", message: /lost the connection to grd at .*connect again/ };
  const pending = [nap.launch(ONE, out, 20_000), out.read(), gpu.sync()];
  const rejected = pending.map((task) => assert.rejects(task, lost));
  await gpu.status();
  await daemon.stop("SIGKILL");
  await Promise.all(rejected);
  assert.match((await closed).error.message, lost.message);
  await assert.rejects(idle.status(), lost);
  await idle.close();
  out.fill(1);
  await assert.rejects(gpu.close(), { ...lost, message: /^fill: lost/ });
});

it("a draining daemon's refusal has its words", async () => {
  const daemon = await Daemon.start();
  const gpu = await daemon.connect();
  const admin = await openLink({ address: daemon.socket }, new AbortController().signal);
  admin.send('[{"id": 0, "op": "hello"}, {"id": 1, "op": "drain"}]');
  await until(async () => (await gpu.status()).draining);
  await assert.rejects(daemon.connect(), { code: "cancelled", message: /is draining/ });
  admin.close();
  await daemon.stop();
});

it("a daemon that is stopped says so", async () => {
  const daemon = await Daemon.start();
  const gpu = await daemon.connect();
  const closed = new Promise((resolve) => gpu.on("close", resolve));
  await daemon.stop();
  await assert.rejects(gpu.status(), { code: "connection" });
  assert.match((await closed).error.message, /it was stopped/);
});
