// Reaches the daemon from Node, which has no WebSocket client for a Unix socket. It looks where
// libgrd does.

import { createHash, randomBytes } from "node:crypto";
import { lstat } from "node:fs/promises";
import { get } from "node:http";
import process from "node:process";

import { GrdError } from "./error.js";
import { FramedSocket } from "./frames.js";

/** @typedef {import("node:net").Socket} Socket */
/** @typedef {import("./link.js").Link} Link */

const SYSTEM_SOCKET = "/run/grd/grd.sock";
const ACCEPT_SUFFIX = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"; // RFC 6455, section 1.3
const MAX_REFUSAL_LENGTH = 200;
/** @type {Record<string, string | undefined>} */
const CAUSES = {
  ABORT_ERR: "no answer in time",
  EACCES: "permission denied",
  ECONNREFUSED: "nothing listens there",
  ENOENT: "there is no such socket",
};

/** @type {Map<Socket, Error>} */
const unreported = new Map();

process.on("exit", () => {
  for (const error of unreported.values()) {
    console.error("grd: a call failed, and nothing waited for it or after it:", error);
    process.exitCode ||= 1;
  }
});

/**
 * @param {string | undefined} address
 * @param {AbortSignal} deadline
 * @returns {Promise<Link>}
 */
export async function dial(address, deadline) {
  const chosen = address ?? process.env.GRD_ADDRESS;
  if (!chosen) {
    const folder = process.env.XDG_RUNTIME_DIR || `/tmp/grd-${process.geteuid()}`;
    return dialDefault(`${folder}/grd.sock`, SYSTEM_SOCKET, deadline);
  }
  const url = chosen.includes("://") ? parseUrl(chosen) : undefined;
  return open(chosen, url, deadline).catch((error) => {
    throw unreachable(chosen, error);
  });
}

/**
 * @param {string} userSocket
 * @param {string} systemSocket
 * @param {AbortSignal} deadline
 */
export async function dialDefault(userSocket, systemSocket, deadline) {
  const link = await open(userSocket, undefined, deadline).catch(() => undefined);
  if (!link) {
    return open(systemSocket, undefined, deadline).catch((error) => {
      throw unreachable(`${userSocket} or ${systemSocket}`, error);
    });
  }
  // The user's socket may lie under /tmp, where anyone could have got there first.
  const owner = await lstat(userSocket).then(({ uid }) => uid, () => undefined);
  if (owner !== process.geteuid() && owner !== 0) {
    link.close();
    const message = `another user listens at ${userSocket}; name it in GRD_ADDRESS if you trust it`;
    throw new GrdError("connection", message);
  }
  return link;
}

/** @param {string} address */
function parseUrl(address) {
  const [, host, port, path] = /^ws:\/\/([^/\s]+):(\d+)(\/\S*)?$/.exec(address) ?? [];
  if (!host || Number(port) > 0xffff) {
    const forms = "neither a socket's path nor of the form ws://HOST:PORT";
    throw new TypeError(`connect: the address ${address} is ${forms}`);
  }
  return `http://${host}:${port}${path && path !== "/" ? path : "/v1"}`;
}

/**
 * @param {string} address
 * @param {Error & {code?: string}} cause
 */
function unreachable(address, cause) {
  const reason = CAUSES[cause.code ?? ""] ?? cause.message;
  const cure = cause.code === "EACCES"
    ? "join the group that owns the socket"
    : "start grd, or set GRD_ADDRESS to where it listens";
  const message = `cannot reach grd at ${address}: ${reason}; ${cure}`;
  return new GrdError("connection", message, { cause });
}

/**
 * @param {string} address A socket's path, if there is no `url`.
 * @param {string | undefined} url
 * @param {AbortSignal} signal
 * @returns {Promise<Link>}
 */
function open(address, url, signal) {
  const key = randomBytes(16).toString("base64");
  const accept = createHash("sha1").update(key + ACCEPT_SUFFIX).digest("base64");
  const headers = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": key,
    "Sec-WebSocket-Version": "13",
  };
  const options = { socketPath: url ? undefined : address, headers, signal, agent: false };
  return new Promise((resolve, reject) => {
    get(url ?? "http://localhost/v1", options)
      .on("error", reject)
      .on("response", (reply) => {
        let text = "";
        reply.setEncoding("utf8")
          .on("data", (more) => (text = (text + more).slice(0, MAX_REFUSAL_LENGTH)))
          .on("close", () => reject(new Error(`it answered ${reply.statusCode} (${text.trim()})`)));
      })
      .on("upgrade", (reply, socket, rest) => {
        if (reply.headers["sec-websocket-accept"] === accept) {
          socket.unshift(rest);
          resolve(linkOver(socket, address));
        } else {
          socket.destroy();
          reject(new Error("its answer is no WebSocket handshake"));
        }
      });
  });
}

/**
 * @param {Socket} socket
 * @param {string} address
 * @returns {Link}
 */
function linkOver(socket, address) {
  const framed = new FramedSocket(socket.setNoDelay(true));
  let isKeptAlive = true;
  return {
    address,
    token: process.env.GRD_TOKEN || undefined,
    listen: (receiver) => framed.listen(receiver),
    send: (message) => framed.send(message),
    close: () => framed.close(),
    keepAlive(isNeeded) {
      if (isNeeded !== isKeptAlive) {
        isKeptAlive = isNeeded;
        socket[isNeeded ? "ref" : "unref"]();
      }
    },
    reportAtExit(error) {
      if (error) {
        unreported.set(socket, error);
      } else {
        unreported.delete(socket);
      }
    },
  };
}
