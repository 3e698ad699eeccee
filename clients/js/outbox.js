// Requests on their way out. Those of one tick share messages, and whether each is quiet is left
// open until it leaves, by when the caller has awaited it or not.

import { GrdError } from "./error.js";

/** @typedef {import("./job.js").Job} Job */
/** @typedef {{fields: {op: string} & Record<string, unknown>, payload?: Uint8Array}} Content */

// A long loop of launches should not keep the device waiting for its end.
const MAX_BATCH_COUNT = 256;
const QUIET_END = ',"quiet":true}';
const MAX_UTF8_PER_UNIT = 3;
/** More than the length and the JSON before a write's payload can take. */
export const WRITE_HEADER_SIZE = 2048;

const encoder = new TextEncoder();

/** A request, with a copy of all that the caller passed. */
export class Request {
  isQuiet = false;
  /**
   * Neither this request nor any later one leaves until that job has settled.
   * @type {Job | undefined}
   */
  gate;
  /** @type {string} */
  #text;
  /** @type {Uint8Array | undefined} */
  #frame;
  #headerSize = 0;

  /**
   * @param {Job} job
   * @param {number} id
   * @param {Content} content
   * @param {number} maxMessage
   */
  constructor(job, id, { fields, payload }, maxMessage) {
    this.job = job;
    this.id = id;
    this.isSync = fields.op === "sync";
    this.#text = JSON.stringify({ id, ...fields, tag: job.plan.tag });
    // The daemon could read nothing of a batch with such a string in it, not even the ids.
    if (this.#text.includes("\\u") && /\\u(0000|d[89a-f])/.test(this.#text.replace(/\\\\/g, ""))) {
      throw new TypeError(`${job.plan.call}: a string holds a NUL or half a surrogate pair`);
    }
    if (payload || this.sizeBound > maxMessage) {
      const textSize = encoder.encode(this.#text).length + QUIET_END.length;
      this.#headerSize = Math.ceil((4 + textSize) / 16) * 16;
      const size = this.#headerSize + (payload?.length ?? 0);
      if (size > maxMessage) {
        const reason = `the request has ${size} bytes, but max_message is ${maxMessage}`;
        throw new GrdError("limit", `${job.plan.call}: ${reason}; raise that setting of grd`);
      }
      if (payload) {
        this.#frame = new Uint8Array(size);
        this.#frame.set(payload, this.#headerSize);
      }
    }
  }

  /** The most bytes that it can add to a batch. */
  get sizeBound() {
    return this.#text.length * MAX_UTF8_PER_UNIT + QUIET_END.length + 2;
  }

  /** Gives the request as it is sent, and lets go of its payload. */
  seal() {
    this.isQuiet = this.job.mayBeQuiet;
    const text = this.isQuiet ? this.#text.slice(0, -1) + QUIET_END : this.#text;
    const frame = this.#frame;
    if (!frame) {
      return text;
    }
    this.#frame = undefined;
    new DataView(frame.buffer).setUint32(0, this.#headerSize - 4, true);
    frame.fill(" ".charCodeAt(0), 4, this.#headerSize).set(encoder.encode(text), 4);
    return frame;
  }
}

export class Outbox {
  /** @type {Request[]} */
  #queue = [];
  #isScheduled = false;
  #hasGrown = false;
  #send;
  /** The least that a daemon may allow, until it has said. */
  maxMessage = 64 * 1024;

  /** @param {(message: string | Uint8Array, lastId: number) => void} send */
  constructor(send) {
    this.#send = send;
  }

  /** @param {Request[]} requests */
  add(requests) {
    if (this.#queue.length >= MAX_BATCH_COUNT) {
      this.flush();
    }
    for (const request of requests) {
      this.#queue.push(request);
    }
    this.#hasGrown = true;
    if (!this.#isScheduled) {
      this.#isScheduled = true;
      queueMicrotask(this.#flushOnceStill);
    }
  }

  // An await reaches a task's `then` one microtask late, so the last call is given that long.
  #flushOnceStill = () => {
    if (this.#hasGrown) {
      this.#hasGrown = false;
      queueMicrotask(this.#flushOnceStill);
    } else {
      this.#isScheduled = false;
      this.flush();
    }
  };

  flush() {
    const gated = this.#queue.findIndex(({ gate }) => gate && !gate.isSettled);
    /** @type {string[]} */
    const batch = [];
    let size = 0;
    let lastId = 0;
    const sendBatch = () => {
      if (batch.length) {
        this.#send(`[${batch.splice(0).join(",")}]`, lastId);
      }
      size = 0;
    };
    for (const request of this.#queue.splice(0, gated < 0 ? Infinity : gated)) {
      if (request.job.isSettled) {
        continue;
      }
      const message = request.seal();
      const isFull = size + request.sizeBound > this.maxMessage || batch.length > MAX_BATCH_COUNT;
      if (typeof message !== "string" || isFull) {
        sendBatch();
      }
      if (typeof message === "string") {
        batch.push(message);
        size += request.sizeBound;
        lastId = request.id;
      } else {
        this.#send(message, request.id);
      }
    }
    sendBatch();
  }
}
