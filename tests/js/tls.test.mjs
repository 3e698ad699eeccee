import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";

import { suite } from "./harness.mjs";

const folder = mkdtempSync(join(tmpdir(), "grd-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

/** Makes a certificate for 127.0.0.1 that is its own authority. */
function certify(name) {
  const [key, certificate] = [join(folder, `${name}.key`), join(folder, `${name}.pem`)];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=grd";
  const rest = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate];
  execFileSync("openssl", [...request.split(" "), ...rest], { stdio: "pipe" });
  return { tls_key: key, tls_certificate: certificate };
}

const settings = certify("daemon");
const caFile = settings.tls_certificate;

suite("TLS", settings, (test) => {
  test("transfers go on through restarts", async (_, daemon) => {
    const gpu = await daemon.connect({ address: daemon.url, token: daemon.token, caFile });
    const data = Int32Array.from({ length: 4 << 20 }, (_, index) => index);
    let isOver = false;
    const transfer = async () => {
      while (!isOver) {
        const array = gpu.array(data);
        assert.deepEqual(await array.read(), data);
        array.free();
      }
    };
    const restart = async () => {
      for (let round = 0; round < 3; round++) {
        const resumed = new Promise((resolve) => gpu.on("resume", resolve));
        await daemon.restart();
        await resumed;
      }
      isOver = true;
    };
    await Promise.all([transfer(), restart()]);
    await gpu.close();
  });

  test("the environment names the authority, and cannot turn checking off", async (_, daemon) => {
    const script = "console.log((await (await connect()).status()).pid);";
    const variables = { GRD_ADDRESS: daemon.url, GRD_TOKEN: daemon.token };
    const trusting = daemon.run(script, { ...variables, GRD_CA_FILE: caFile });
    assert.equal(Number(trusting.stdout), daemon.child.pid, trusting.stderr);
    const lax = daemon.run(script, { ...variables, NODE_TLS_REJECT_UNAUTHORIZED: "0" });
    assert.match(lax.stderr, /self.signed certificate; .*GRD_CA_FILE/);
  });

  test("each failure says what to do", async (_, daemon) => {
    const empty = join(folder, "empty.pem");
    writeFileSync(empty, "");
    const cases = [
      [{ caFile: certify("stranger").tls_certificate }, /self.signed certificate; .*caFile/],
      [{ caFile, address: daemon.url.replace("127.0.0.1", "localhost") }, /does not match/],
      [{ caFile: empty }, /empty.pem: it holds none in PEM form/],
      [{ caFile: join(folder, "absent") }, /cannot read certificates from .*no such file/],
      [{ address: daemon.url.replace("wss", "ws") }, /wss:\/\//],
    ];
    for (const [options, message] of cases) {
      const connecting = daemon.connect({ address: daemon.url, token: daemon.token, ...options });
      await assert.rejects(connecting, { code: "connection", message });
    }
  });
});
