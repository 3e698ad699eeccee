// Reaches the daemon from a page or a worker.

import { GrdError } from "./error.js";

// A browser does not tell a page why a WebSocket failed. It may have met a restart, which is
// unlikely to happen so often in a row.
const MAX_ATTEMPTS = 3;

/**
 * @param {import("./link.js").Destination} destination
 * @param {AbortSignal} deadline
 * @returns {Promise<import("./link.js").Link>}
 */
export async function dial({ address, caFile }, deadline) {
  if (caFile !== undefined) {
    throw new TypeError("connect: caFile is for Node; a browser has its own list of authorities");
  }
  const url = address ?? location.origin.replace(/^http/, "ws");
  if (!/^wss?:\/\/[^/]/.test(url)) {
    throw new TypeError(`connect: a browser needs an address like ws://HOST:PORT, not ${url}`);
  }
  const target = new URL(url);
  const endpoint = target.pathname === "/" ? new URL("/v1", target) : target;
  for (let attempt = 0; attempt < MAX_ATTEMPTS && !deadline.aborted; attempt++) {
    const socket = await open(endpoint, deadline);
    if (socket) {
      return linkOver(socket, url);
    }
  }
  const trust = target.protocol === "wss:" ? ", and a certificate that this browser trusts" : "";
  const reason = deadline.aborted ? "no answer in time" : "it is absent, full or refuses this page";
  throw new GrdError("connection", `cannot reach grd at ${url}: ${reason}; start grd with `
    + `--listen ${target.host}${trust}, and add ${location.origin} to its allowed_origins`);
}

/**
 * @param {URL} endpoint
 * @param {AbortSignal} deadline
 * @returns {Promise<WebSocket | undefined>}
 */
function open(endpoint, deadline) {
  const socket = new WebSocket(endpoint);
  const giveUp = () => socket.close();
  socket.binaryType = "arraybuffer";
  deadline.addEventListener("abort", giveUp);
  return new Promise((resolve) => {
    socket.onopen = () => resolve(socket);
    socket.onclose = () => resolve(undefined);
  }).finally(() => deadline.removeEventListener("abort", giveUp));
}

/**
 * @param {WebSocket} socket
 * @param {string} address
 * @returns {import("./link.js").Link}
 */
function linkOver(socket, address) {
  return {
    address,
    redial: (deadline) => dial({ address }, deadline),
    listen({ onMessage, onClose }) {
      socket.onmessage = ({ data }) => {
        onMessage(typeof data === "string" ? data : new Uint8Array(data));
      };
      socket.onclose = ({ code, reason }) => onClose(code, reason);
    },
    send(message) {
      if (socket.readyState === WebSocket.OPEN) {
        socket.send(message);
      }
    },
    close: () => socket.close(1000),
    // A page lives as long as it is open, and nobody would read a report when it ends.
    keepAlive() {},
    reportAtExit() {},
  };
}
