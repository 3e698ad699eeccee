// Resuming at the moments that a real daemon meets only by chance.

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { it } from "node:test";
import { setImmediate as tick } from "node:timers/promises";

import { createArray } from "../../clients/js/array.js";
import { until } from "./harness.mjs";
import { greeting, standIn } from "./stand-in.mjs";

const RESUME = { id: 0, op: "hello", resume: "secret" };

async function nextLink(links, action) {
  const count = links.length;
  action(links.at(-1));
  await until(() => links[count]?.sent.length);
  return links[count];
}

it("only what is above accepted is sent again, and only after the reply", async () => {
  const { line, links } = await standIn();
  const frame = new Uint8Array(8);
  line.send('[{"id":1},{"id":2}]', 2);
  line.send(frame, 3);
  const second = await nextLink(links, (link) => link.onClose(1012));
  line.send('[{"id":4}]', 4);
  assert.deepEqual([second.sent, links[0].isClosed], [[RESUME], undefined]);
  second.onMessage(greeting(1));
  assert.deepEqual(second.sent, [RESUME, [{ id: 2 }], frame, [{ id: 4 }]]);
  assert.ok(links[0].isClosed);
  assert.equal(second.sent[2], frame);

  second.onMessage(greeting(1));
  assert.equal(second.sent.length, 4);
  const third = await nextLink(links, (link) => link.onClose(undefined));
  third.onMessage(greeting(3));
  assert.deepEqual(third.sent, [RESUME, [{ id: 4 }]]);
});

it("a reply or an accepted event ends the keeping, and no other event does", async () => {
  const cases = [['{"id":2,"ok":true}', [3]], ['{"event":"accepted","id":2}', [3]],
    ['{"event":"task","id":2}', [1, 2, 3]]];
  for (const [message, kept] of cases) {
    const { line, links } = await standIn();
    [1, 2, 3].forEach((id) => line.send(`[{"id":${id}}]`, id));
    links[0].onMessage(message);
    const link = await nextLink(links, (link) => link.onClose(1012));
    link.onMessage(greeting(0));
    assert.deepEqual(link.sent.slice(1).map(([{ id }]) => id), kept);
  }
});

it("a resume outlasts further restarts and a full daemon, and is one event", async () => {
  const { connection, links } = await standIn();
  const events = [];
  connection.onEvent = ({ event }) => events.push(event);
  const status = connection.query("status");
  for (const code of [1012, 1012, 1006, undefined]) {
    await nextLink(links, (link) => link.onClose(code));
  }
  const full = '{"id":0,"error":{"code":"limit","message":"full"}}';
  const link = await nextLink(links, (link) => link.onMessage(full));
  link.onMessage(`[${greeting(1)},{"id":1,"ok":true,"pid":7}]`);
  assert.deepEqual([(await status).pid, events], [7, ["resume"]]);
  assert.ok(links.slice(0, -1).every(({ isClosed }) => isClosed));
});

it("a read that lacks a piece fails", async () => {
  const { connection, links } = await standIn();
  const read = createArray("zeros", connection, { dtype: "int8", shape: [2], order: "C" }).read();
  const link = await nextLink(links, (link) => link.onClose(1006));
  link.onMessage(greeting(read.id));
  const header = Buffer.from(JSON.stringify({ id: read.id, offset: 1, ok: true }));
  link.onMessage(Uint8Array.of(header.length, 0, 0, 0, ...header, 7));
  await assert.rejects(read, { code: "connection", message: /a piece of a read was lost/ });
});

it("a peer that ends every connection is given up on", async () => {
  const { connection, links } = await standIn();
  const failed = assert.rejects(connection.query("status"), /lost the connection.*resuming failed/);
  await until(() => {
    links.at(-1).onClose?.(1006);
    return !connection.isOpen;
  });
  await failed;
});

it("a daemon that stops is not dialled again", async () => {
  const { connection, links } = await standIn();
  links[0].onClose(1001);
  await assert.rejects(connection.query("status"), /it was stopped/);
  await tick();
  assert.equal(links.length, 1);
});
