// What goes over the wire, seen through stand-ins for the socket and the link.

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { EventEmitter } from "node:events";
import { it } from "node:test";
import { setImmediate as tick } from "node:timers/promises";

import { FramedSocket } from "../../clients/js/frames.js";
import { standIn } from "./stand-in.mjs";

function frame(first, payload) {
  const size = Buffer.from(payload).length;
  const length = size < 126 ? [size] : [126, size >> 8, size & 0xff];
  return Buffer.concat([Buffer.of(first, ...length), Buffer.from(payload)]);
}

it("frames are read wherever the stream is cut, and pings answered", () => {
  const text = Buffer.from("é".repeat(100));
  const stream = Buffer.concat([
    frame(0x01, text.subarray(0, 151)), frame(0x89, "ping"), frame(0x80, text.subarray(151)),
    frame(0x82, ""), frame(0x82, [1, 2]), frame(0x88, [3, 0xe9]),
  ]);
  for (const step of [1, 2, 3, 7, 155, stream.length]) {
    const [heard, written] = [[], []];
    const socket = Object.assign(new EventEmitter(),
      { cork() {}, uncork() {}, end() {}, write: (bytes) => written.push(...bytes) });
    new FramedSocket(socket).listen({
      onMessage: (message) => heard.push(typeof message === "string" ? message : [...message]),
      onClose: (code) => heard.push(code),
    });
    for (let at = 0; at < stream.length; at += step) {
      socket.emit("data", stream.subarray(at, at + step));
    }
    assert.deepEqual(heard, [String(text), [], [1, 2], 1001]);
    assert.deepEqual(written, [0x8a, 0x84, 0, 0, 0, 0, ...Buffer.from("ping")]);
  }
});

it("the requests of a tick share a message, and only the unawaited are quiet", async () => {
  const { connection, links: [link] } = await standIn();
  const fields = { op: "fill" };
  const fill = () => connection.submit({ kind: "work", call: "fill" }, [{ fields }]);
  fill();
  const awaited = (async () => await fill())();
  await tick();
  assert.deepEqual(link.sent[1], [{ id: 1, op: "fill", quiet: true }, { id: 2, op: "fill" }]);
  link.onMessage('[{"event": "novel"}, {"id": 2, "ok": true, "novel": 1}]');
  await awaited;
});

it("close does not pass over work that a stopping daemon left unconfirmed", async () => {
  const { connection, links: [link] } = await standIn();
  connection.submit({ kind: "work", call: "fill" }, [{ fields: { op: "fill" } }]);
  const closing = connection.close();
  await tick();
  link.onMessage('{"id": 2, "error": {"code": "cancelled", "message": "the daemon is stopping"}}');
  await assert.rejects(closing, { code: "connection", message: /^fill: / });
});

it("a message that cannot be matched to a request leaves nothing hanging", async () => {
  for (const message of ["{", '{"id": null, "error": {"code": "limit", "message": "no"}}']) {
    const { connection, links: [link] } = await standIn();
    const status = connection.query("status");
    link.onMessage(message);
    await assert.rejects(status, { code: "connection", message: /read/ });
  }
});
