// A connection whose links are stand-ins, so that a test plays the daemon.

import { setImmediate as tick } from "node:timers/promises";

import { Connection } from "../../clients/js/connection.js";
import { Line } from "../../clients/js/line.js";

export function greeting(accepted) {
  return JSON.stringify({ id: 0, ok: true, resume: "secret", accepted });
}

/** `links` gains one at each dial. A link's `sent` has its text messages, parsed, and frames. */
export async function standIn() {
  const links = [];
  const dial = async () => {
    const link = { address: "nowhere", redial: dial, sent: [], keepAlive() {}, reportAtExit() {} };
    link.send = (data) => link.sent.push(typeof data === "string" ? JSON.parse(data) : data);
    link.listen = (receiver) => Object.assign(link, receiver);
    link.close = () => (link.isClosed = true);
    links.push(link);
    return link;
  };
  const line = new Line(dial);
  const connection = new Connection(line);
  const opening = line.open({}, 10_000);
  await tick();
  links[0].onMessage(greeting(0));
  await opening;
  return { connection, line, links };
}
