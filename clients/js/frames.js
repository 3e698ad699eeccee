// The client's side of WebSocket framing (RFC 6455), over a socket of Node's.

const CONTINUATION = 0;
const TEXT = 1;
const BINARY = 2;
const CLOSE = 8;
const PING = 9;
const PONG = 10;
const FINAL = 0x80;
const MASKED = 0x80;
const NORMAL_CLOSURE = Uint8Array.of(1000 >> 8, 1000 & 0xff);

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/**
 * The mask is zero, so payloads need no copy. Masks keep a hostile page from choosing the bytes
 * that a proxy sees, and a Node program can open any socket anyway.
 * @param {number} opcode
 * @param {number} size
 */
function encodeHeader(opcode, size) {
  const sizeBytes = size < 126 ? 0 : size <= 0xffff ? 2 : 8;
  const header = new DataView(new ArrayBuffer(2 + sizeBytes + 4));
  header.setUint8(0, FINAL | opcode);
  header.setUint8(1, MASKED | (sizeBytes === 0 ? size : sizeBytes === 2 ? 126 : 127));
  if (sizeBytes === 2) {
    header.setUint16(2, size);
  } else if (sizeBytes === 8) {
    header.setBigUint64(2, BigInt(size));
  }
  return new Uint8Array(header.buffer);
}

/** @param {Uint8Array[]} parts */
function join(parts) {
  if (parts.length === 1) {
    return parts[0];
  }
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

/** @param {Uint8Array} bytes */
function viewOf(bytes) {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

export class FramedSocket {
  #socket;
  #isClosed = false;
  #hasEnded = false;
  /** @type {import("./link.js").Receiver["onClose"]} */
  #onClose = () => {};
  /** @type {number | undefined} */
  #closeCode;
  #closeReason = "";
  /**
   * What has arrived and is not yet parsed.
   * @type {Uint8Array}
   */
  #unread = new Uint8Array();

  /** @param {import("node:net").Socket} socket */
  constructor(socket) {
    this.#socket = socket;
    // The owner says when this side closes.
    socket.allowHalfOpen = true;
    // "close" follows an error, and says all that a caller can use.
    socket.on("error", () => {}).on("end", () => this.#end()).on("close", () => this.#end());
  }

  /** @param {import("./link.js").Receiver} receiver */
  listen({ onMessage, onClose }) {
    const parser = this.#parse(onMessage);
    this.#onClose = onClose;
    if (this.#hasEnded) {
      queueMicrotask(() => onClose(undefined));
    }
    this.#socket.on("data", (chunk) => {
      this.#unread = chunk;
      if (parser.next().done) {
        this.#end();
      }
    });
  }

  /** @param {string | Uint8Array} message */
  send(message) {
    if (typeof message === "string") {
      this.#sendFrame(TEXT, encoder.encode(message));
    } else {
      this.#sendFrame(BINARY, message);
    }
  }

  close() {
    if (this.#hasEnded) {
      // What is still queued would go to a daemon that no longer reads it.
      this.#socket.destroy();
    } else if (!this.#isClosed) {
      const frame = join([encodeHeader(CLOSE, NORMAL_CLOSURE.length), NORMAL_CLOSURE]);
      this.#socket.end(frame, () => this.#socket.destroy());
    }
    this.#isClosed = true;
  }

  #end() {
    if (!this.#hasEnded) {
      this.#hasEnded = true;
      this.#onClose(this.#closeCode, this.#closeReason);
    }
  }

  /**
   * @param {number} opcode
   * @param {Uint8Array} payload
   */
  #sendFrame(opcode, payload) {
    if (!this.#isClosed) {
      this.#socket.cork();
      this.#socket.write(encodeHeader(opcode, payload.length));
      this.#socket.write(payload);
      this.#socket.uncork();
    }
  }

  /**
   * Yields whenever it needs more bytes. Returns at a close frame, or one that makes no sense.
   * @param {(message: string | Uint8Array) => void} onMessage
   */
  *#parse(onMessage) {
    /** @type {Uint8Array[]} */
    const fragments = [];
    let isText = false;
    for (;;) {
      const [first, second] = yield* this.#take(2);
      const opcode = first & ~FINAL;
      if (second & MASKED || ![CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG].includes(opcode)) {
        return;
      }
      let size = second;
      if (size === 126) {
        size = viewOf(yield* this.#take(2)).getUint16(0);
      } else if (size === 127) {
        size = Number(viewOf(yield* this.#take(8)).getBigUint64(0));
      }
      const payload = yield* this.#take(size);
      if (opcode === CLOSE) {
        this.#closeCode = size >= 2 ? viewOf(payload).getUint16(0) : undefined;
        this.#closeReason = decoder.decode(payload.subarray(2));
        return;
      }
      if (opcode === PING) {
        this.#sendFrame(PONG, payload);
      } else if (opcode !== PONG) {
        isText = opcode === CONTINUATION ? isText : opcode === TEXT;
        fragments.push(payload);
        if (first & FINAL) {
          const message = join(fragments.splice(0));
          onMessage(isText ? decoder.decode(message) : message);
        }
      }
    }
  }

  /** @param {number} size */
  *#take(size) {
    const parts = [];
    let missing = size;
    while (this.#unread.length < missing) {
      if (this.#unread.length) {
        parts.push(this.#unread);
        missing -= this.#unread.length;
      }
      yield;
    }
    parts.push(this.#unread.subarray(0, missing));
    this.#unread = this.#unread.subarray(missing);
    return join(parts);
  }
}
