// What Node and browsers have in common: an open WebSocket, and the messages on it.

import { GrdError } from "./error.js";

/**
 * An open WebSocket.
 * @typedef {object} Link
 * @property {string} address
 * @property {string} [token] What the environment offers.
 * @property {Dial} redial Opens another to the same place.
 * @property {(receiver: Receiver) => void} listen
 * @property {(message: string | Uint8Array) => void} send Does nothing once it is closed.
 * @property {(isNeeded: boolean) => void} keepAlive Whether it keeps the process running.
 * @property {(error: Error | undefined) => void} reportAtExit Sets what nobody has been told.
 * @property {() => void} close
 */

/**
 * @typedef {object} Receiver
 * @property {(message: string | Uint8Array) => void} onMessage
 * @property {(code: number | undefined, reason?: string) => void} onClose With what the daemon's
 *   closing frame said. Nothing more will come, but the link must still be closed.
 */

/** @typedef {(deadline: AbortSignal) => Promise<Link>} Dial */
/** @typedef {{address?: string, caFile?: string}} Destination */

const decoder = new TextDecoder();

/** A connection has ended before its answer, as one does that meets a restart. */
export class Interruption extends GrdError {
  /**
   * @param {string} message
   * @param {boolean} isRestart Whether the daemon said so.
   */
  constructor(message, isRestart) {
    super("connection", message);
    this.isRestart = isRestart;
  }
}

/**
 * Loads Node's modules only under Node, since a browser cannot resolve them.
 * @param {Destination} destination
 * @param {AbortSignal} deadline
 * @returns {Promise<Link>}
 */
export async function openLink(destination, deadline) {
  const isNode = Boolean(Object(globalThis).process?.versions?.node);
  const { dial } = isNode ? await import("./dial-node.js") : await import("./dial-browser.js");
  return dial(destination, deadline);
}

/**
 * @param {string | Uint8Array} data
 * @returns {{messages: import("./protocol.js").Message[], payload?: Uint8Array}}
 */
export function parseMessage(data) {
  if (typeof data === "string") {
    return { messages: [JSON.parse(data)].flat() };
  }
  const end = 4 + new DataView(data.buffer, data.byteOffset).getUint32(0, true);
  const header = JSON.parse(decoder.decode(data.subarray(4, end)));
  return { messages: [header], payload: data.subarray(end) };
}
