// Reaches the daemon from a page or a worker.

import { GrdError } from "./error.js";

/**
 * @param {string | undefined} address
 * @param {AbortSignal} deadline
 * @returns {Promise<import("./link.js").Link>}
 */
export async function dial(address, deadline) {
  const url = address ?? location.origin.replace(/^http/, "ws");
  if (!/^wss?:\/\/[^/]/.test(url)) {
    throw new TypeError(`connect: a browser needs an address like ws://HOST:PORT, not ${url}`);
  }
  const target = new URL(url);
  const socket = new WebSocket(target.pathname === "/" ? new URL("/v1", target) : target);
  socket.binaryType = "arraybuffer";
  const isOpen = await new Promise((resolve) => {
    socket.onopen = () => resolve(true);
    socket.onclose = () => resolve(false);
    deadline.addEventListener("abort", () => resolve(false));
  });
  if (!isOpen) {
    socket.close();
    // A browser does not tell a page why a WebSocket failed.
    throw new GrdError("connection", `cannot reach grd at ${url}, or it refused this page; start `
      + `grd with --listen ${target.host}, and add ${location.origin} to its allowed_origins`);
  }
  return {
    address: url,
    listen({ onMessage, onClose }) {
      socket.onmessage = ({ data }) => {
        onMessage(typeof data === "string" ? data : new Uint8Array(data));
      };
      socket.onclose = ({ code }) => onClose(code);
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
