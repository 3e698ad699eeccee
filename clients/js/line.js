// The way to the daemon for a client's whole life: one link after another, as the daemon restarts.
// What is sent meanwhile waits in the backlog. See "Resuming" in docs/protocol.md.

import { Backlog } from "./backlog.js";
import { GrdError } from "./error.js";
import { Interruption, parseMessage } from "./link.js";

/** @typedef {import("./link.js").Dial} Dial */
/** @typedef {import("./link.js").Link} Link */
/** @typedef {import("./protocol.js").Message} Message */

/**
 * @typedef {object} Listener
 * @property {(message: Message, payload?: Uint8Array) => void} onMessage
 * @property {(durationMs: number) => void} onResume
 * @property {(reason: string) => void} onLost
 */

const GOING_AWAY = 1001;
const ABNORMAL_CLOSURE = 1006;
const SERVICE_RESTART = 1012;
// A daemon that has gone refuses at once, so this bounds only the wait for one that is stuck.
const RESUME_TIMEOUT_MS = 60_000;
// A restart ends a new connection only by chance, but a tunnel to a dead daemon ends every one.
const MAX_INTERRUPTIONS = 8;
const PAUSE_STEP_MS = 10;
const MAX_PAUSE_MS = 250;

/**
 * A restart sends no closing frame if a message is half sent.
 * @param {number | undefined} code
 */
function mayBeRestart(code) {
  return code === undefined || code === ABNORMAL_CLOSURE || code === SERVICE_RESTART;
}

/**
 * @param {number | undefined} code
 * @param {string} [reason]
 */
function explainClose(code, reason) {
  return reason || (code === GOING_AWAY ? "it was stopped" : "it ended the link");
}

export class Line {
  #dial;
  #backlog = new Backlog();
  /**
   * The latest that the daemon has answered. Once it has ended it is still left open, since the
   * daemon keeps a client for that long, however busy this program is.
   * @type {Link | undefined}
   */
  #link;
  #isUp = false;
  #isClosed = false;
  #deadline = new AbortController();
  #resumption = {};
  #isNeeded = true;
  /** @type {Error | undefined} */
  #unreported;
  /** @type {Listener} */
  listener = { onMessage() {}, onResume() {}, onLost() {} };
  address = "";
  /** @type {string | undefined} */
  token;

  /** @param {Dial} dial */
  constructor(dial) {
    this.#dial = dial;
  }

  /**
   * Connects as a new client, and gives the reply to its `hello`.
   * @param {Message} greeting
   * @param {number} timeoutMs
   */
  open(greeting, timeoutMs) {
    this.token = greeting.token;
    return this.#connect(greeting, timeoutMs, () => {});
  }

  /**
   * @param {string | Uint8Array} data
   * @param {number} lastId Of the requests in it.
   */
  send(data, lastId) {
    if (!this.#isClosed) {
      this.#backlog.add(data, lastId);
    }
    if (this.#isUp) {
      this.#link?.send(data);
    }
  }

  /** @param {boolean} isNeeded Whether it keeps the process running. */
  keepAlive(isNeeded) {
    this.#isNeeded = isNeeded;
    this.#link?.keepAlive(isNeeded);
  }

  /** @param {Error | undefined} error What nobody has been told. */
  reportAtExit(error) {
    this.#unreported = error;
    this.#link?.reportAtExit(error);
  }

  close() {
    this.#isClosed = true;
    this.#isUp = false;
    this.#backlog.acknowledge(Infinity);
    this.#deadline.abort();
    this.#link?.close();
  }

  /**
   * @param {Message} greeting
   * @param {number} timeoutMs
   * @param {() => void} onUp Comes before the messages that follow the reply.
   * @returns {Promise<Message>}
   */
  async #connect(greeting, timeoutMs, onUp) {
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(), timeoutMs);
    this.#deadline = deadline;
    try {
      for (let attempt = 0, interruptions = 0; ; attempt++) {
        try {
          return await this.#greet(await this.#dial(deadline.signal), greeting, onUp);
        } catch (error) {
          // A client that has arrays to lose waits for room at a daemon that is full.
          const mayPass = error instanceof Interruption
            ? error.isRestart || ++interruptions < MAX_INTERRUPTIONS
            : greeting.resume && error instanceof GrdError && error.code === "limit";
          if (mayPass && attempt) {
            const pauseMs = Math.min(attempt * PAUSE_STEP_MS, MAX_PAUSE_MS);
            await new Promise((resolve) => setTimeout(resolve, pauseMs));
          }
          if (!mayPass || deadline.signal.aborted) {
            throw error;
          }
        }
      }
    } finally {
      clearTimeout(timer);
    }
  }

  /**
   * Says hello, and goes on with that link if the daemon agrees.
   * @param {Link} link
   * @param {Message} greeting
   * @param {() => void} onUp
   * @returns {Promise<Message>}
   */
  #greet(link, greeting, onUp) {
    const { signal } = this.#deadline;
    this.#dial = link.redial;
    this.address = link.address;
    this.token ??= link.token;
    return new Promise((resolve, reject) => {
      let isGreeting = true;
      const endGreeting = () => {
        isGreeting = false;
        signal.removeEventListener("abort", onLate);
      };
      const fail = (/** @type {GrdError} */ error) => {
        endGreeting();
        link.close();
        reject(error);
      };
      const describe = (/** @type {string} */ why) => `cannot reach grd at ${link.address}: ${why}`;
      const lose = (/** @type {string} */ reason) => {
        if (isGreeting) {
          fail(new GrdError("connection", describe(reason)));
        } else if (this.#isUsing(link)) {
          this.listener.onLost(reason);
        }
      };
      const onLate = () => lose("no answer in time");
      /** @type {Listener["onMessage"]} */
      const onMessage = (message, payload) => {
        if (this.#isUsing(link)) {
          this.#deliver(message, payload);
        } else if (isGreeting && message.error) {
          fail(new GrdError(message.error.code, message.error.message));
        } else if (isGreeting && message.id === 0) {
          endGreeting();
          this.#adopt(link, message);
          onUp();
          resolve(message);
        }
      };
      link.listen({
        onMessage: (data) => {
          try {
            const { messages, payload } = parseMessage(data);
            messages.forEach((message) => onMessage(message, payload));
          } catch (error) {
            lose(`its message could not be read (${error})`);
          }
        },
        onClose: (code, reason) => {
          if (!mayBeRestart(code)) {
            lose(explainClose(code, reason));
          } else if (isGreeting) {
            fail(new Interruption(describe(explainClose(code)), code === SERVICE_RESTART));
          } else if (this.#isUsing(link)) {
            this.#resume();
          }
        },
      });
      signal.addEventListener("abort", onLate);
      if (signal.aborted) {
        onLate();
      }
      link.send(JSON.stringify({ id: 0, op: "hello", ...greeting, token: this.token }));
    });
  }

  /** @param {Link} link */
  #isUsing(link) {
    return this.#isUp && link === this.#link;
  }

  /**
   * @param {Link} link
   * @param {Message} hello The daemon's reply.
   */
  #adopt(link, hello) {
    this.#link?.reportAtExit(undefined);
    this.#link?.close();
    this.#link = link;
    this.#isUp = true;
    this.#resumption = { resume: hello.resume };
    link.keepAlive(this.#isNeeded);
    link.reportAtExit(this.#unreported);
    for (const data of this.#backlog.after(hello.accepted)) {
      link.send(data);
    }
  }

  /** @type {Listener["onMessage"]} */
  #deliver(message, payload) {
    const isAcknowledgement = message.event === "accepted";
    if (isAcknowledgement || !message.event) {
      this.#backlog.acknowledge(message.id);
    }
    if (!isAcknowledgement) {
      this.listener.onMessage(message, payload);
    }
  }

  async #resume() {
    const startMs = performance.now();
    this.#isUp = false;
    try {
      const onUp = () => this.listener.onResume(performance.now() - startMs);
      await this.#connect(this.#resumption, RESUME_TIMEOUT_MS, onUp);
    } catch (error) {
      const { code, message } = /** @type {GrdError} */ (error);
      // What follows a semicolon is advice for a first connection.
      const cause = message.replace(`cannot reach grd at ${this.address}: `, "").split("; ")[0];
      this.listener.onLost(code === "not_found"
        ? "it no longer knows this client, since it was kicked, the link broke without a restart, "
          + "the client came back after resume_grace_ms, or this is a new daemon"
        : `it ended the link, and resuming failed (${cause})`);
    }
  }
}
