// Reaches the daemon from Node, which has no WebSocket client for a Unix socket. It looks where
// libgrd does.

import { X509Certificate, createHash, randomBytes } from "node:crypto";
import { lstat, readFile } from "node:fs/promises";
import { get } from "node:http";
import { get as getSecurely } from "node:https";
import { resolve as resolvePath } from "node:path";
import process from "node:process";

import { GrdError } from "./error.js";
import { FramedSocket } from "./frames.js";
import { Interruption } from "./link.js";

/** @typedef {import("node:net").Socket} Socket */
/** @typedef {import("./link.js").Link} Link */

/**
 * @typedef {object} Target
 * @property {string} address As the user gave it. A socket's path, if there is no `url`.
 * @property {string} [url]
 * @property {string} [authorities] In PEM, in place of Node's.
 * @property {string} [folder] Where a relative path starts.
 * @property {boolean} [mustBeOwn] Whether the socket must be this user's or root's.
 */

const SYSTEM_SOCKET = "/run/grd/grd.sock";
const ACCEPT_SUFFIX = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"; // RFC 6455, section 1.3
const MAX_REFUSAL_LENGTH = 400;
const SERVICE_UNAVAILABLE = 503;
/** @type {Record<string, string | undefined>} */
const CAUSES = {
  ABORT_ERR: "no answer in time",
  EACCES: "permission denied",
  ECONNREFUSED: "nothing listens there",
  ECONNRESET: "it ended the connection without an answer",
  ENOENT: "there is no such socket",
  EPROTO: "the TLS handshake failed",
};
/** @type {Record<string, string | undefined>} */
const CURES = {
  EACCES: "join the group that owns the socket",
  EPROTO: "use ws:// unless it has a tls_certificate",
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
 * @param {import("./link.js").Destination} destination
 * @param {AbortSignal} deadline
 * @returns {Promise<Link>}
 */
export async function dial({ address = process.env.GRD_ADDRESS, caFile }, deadline) {
  if (!address) {
    const folder = process.env.XDG_RUNTIME_DIR || `/tmp/grd-${process.geteuid()}`;
    return dialDefault(`${folder}/grd.sock`, SYSTEM_SOCKET, deadline);
  }
  if (!address.includes("://")) {
    const folder = address.startsWith("/") ? undefined : process.cwd();
    return reach({ address, folder }, deadline);
  }
  const url = parseUrl(address);
  const isSecure = url.startsWith("https:");
  if (caFile && !isSecure) {
    throw new TypeError(`connect: caFile needs a wss:// address, but ${address} is not encrypted`);
  }
  const file = isSecure && (caFile || process.env.GRD_CA_FILE);
  const authorities = file ? await readAuthorities(file) : undefined;
  return reach({ address, url, authorities }, deadline);
}

/**
 * @param {string} userSocket
 * @param {string} systemSocket
 * @param {AbortSignal} deadline
 */
export async function dialDefault(userSocket, systemSocket, deadline) {
  try {
    // The user's socket may lie under /tmp, where anyone could have got there first.
    return await reach({ address: userSocket, mustBeOwn: true }, deadline);
  } catch (error) {
    // A daemon that is restarting or full is still the one that is meant.
    if (!(error instanceof GrdError && error.cause)) {
      throw error;
    }
    return reach({ address: systemSocket }, deadline, `${userSocket} or ${systemSocket}`);
  }
}

/** @param {string} address */
function parseUrl(address) {
  const [, secure, host, port, path] = /^ws(s?):\/\/([^/\s]+):(\d+)(\/\S*)?$/.exec(address) ?? [];
  if (!host || Number(port) > 0xffff) {
    const forms = "neither a socket's path nor of the form ws://HOST:PORT or wss://HOST:PORT";
    throw new TypeError(`connect: the address ${address} is ${forms}`);
  }
  return `http${secure}://${host}:${port}${path && path !== "/" ? path : "/v1"}`;
}

/** @param {string} file */
async function readAuthorities(file) {
  try {
    const text = await readFile(file, "utf8");
    // Node passes over what it cannot read, and takes an empty text to mean its own list.
    new X509Certificate(text);
    return text;
  } catch (error) {
    const { code = "", message } = /** @type {Error & {code?: string}} */ (error);
    const reason = code.startsWith("ERR_OSSL") ? "it holds none in PEM form" : message;
    throw new GrdError("connection", `cannot read certificates from ${file}: ${reason}`);
  }
}

/**
 * @param {Target} target
 * @param {AbortSignal} deadline
 * @param {string} [place] What errors call it.
 * @returns {Promise<Link>}
 */
async function reach(target, deadline, place = target.address) {
  const socket = await open(target, deadline).catch((error) => {
    throw unreachable(place, error);
  });
  const link = linkOver(socket, target);
  if (target.mustBeOwn) {
    const owner = await lstat(target.address).then(({ uid }) => uid, () => undefined);
    if (owner !== process.geteuid() && owner !== 0) {
      link.close();
      const message = `another user listens at ${place}; name it in GRD_ADDRESS if you trust it`;
      throw new GrdError("connection", message);
    }
  }
  return link;
}

/**
 * The error has a `cause` unless a daemon seems to be there.
 * @param {string} place
 * @param {Error & {code?: string, status?: number, isUntrusted?: boolean}} cause
 */
function unreachable(place, cause) {
  const { code = "", status, isUntrusted } = cause;
  const problem = `cannot reach grd at ${place}: ${CAUSES[code] ?? cause.message.trim()}`;
  if (status) {
    return new GrdError(status === SERVICE_UNAVAILABLE ? "limit" : "connection", problem);
  }
  // A Unix socket gives EAGAIN while its queue is full, as it can be during a restart.
  if (code === "ECONNRESET" || code === "EPIPE" || code === "EAGAIN") {
    const cure = place.includes("://") ? "; check whether it speaks ws:// or wss://" : "";
    return new Interruption(`${problem}${cure}`, code === "EAGAIN");
  }
  let cure = CURES[code] ?? "start grd, or set GRD_ADDRESS to where it listens";
  if (isUntrusted) {
    cure = "use a host that its certificate names, and give its authority in caFile or GRD_CA_FILE";
  }
  return new GrdError("connection", `${problem}; ${cure}`, { cause });
}

/**
 * @param {Target} target
 * @param {AbortSignal} signal
 * @returns {Promise<Socket>}
 */
function open({ address, url, authorities, folder }, signal) {
  const key = randomBytes(16).toString("base64");
  const accept = createHash("sha1").update(key + ACCEPT_SUFFIX).digest("base64");
  const headers = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": key,
    "Sec-WebSocket-Version": "13",
  };
  // A socket's path has a short limit, so a relative one stays so while it can.
  const path = folder && folder !== process.cwd() ? resolvePath(folder, address) : address;
  const options = {
    socketPath: url ? undefined : path,
    headers,
    signal,
    agent: false,
    ca: authorities,
    rejectUnauthorized: true, // whatever NODE_TLS_REJECT_UNAUTHORIZED says
  };
  return new Promise((resolve, reject) => {
    const request = (url?.startsWith("https:") ? getSecurely : get)(
      url ?? "http://localhost/v1", options);
    request
      .on("error", (error) => {
        reject(Object.assign(error, { isUntrusted: Boolean(request.socket?.authorizationError) }));
      })
      .on("response", (reply) => {
        let text = "";
        reply.setEncoding("utf8")
          .on("data", (more) => (text = (text + more).slice(0, MAX_REFUSAL_LENGTH)))
          .on("close", () => {
            const status = reply.statusCode;
            const words = text.replace(/[\p{Cc}\s]+/gu, " ").trim();
            reject(Object.assign(new Error(`it answered ${status} (${words})`), { status }));
          });
      })
      .on("upgrade", (reply, socket, rest) => {
        if (reply.headers["sec-websocket-accept"] === accept) {
          socket.unshift(rest);
          resolve(socket);
        } else {
          socket.destroy();
          reject(new Error("its answer is no WebSocket handshake"));
        }
      });
  });
}

/**
 * @param {Socket} socket
 * @param {Target} target
 * @returns {Link}
 */
function linkOver(socket, target) {
  const framed = new FramedSocket(socket.setNoDelay(true));
  let isKeptAlive = true;
  return {
    address: target.address,
    token: process.env.GRD_TOKEN || undefined,
    redial: (deadline) => reach(target, deadline),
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
