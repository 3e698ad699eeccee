// Listeners, and the subscription that they need.

import { checkChoice, describe } from "./check.js";

/** @typedef {import("./protocol.js").TaskRecord} TaskRecord */

/**
 * @typedef {object} EventMap
 * @property {TaskRecord} task A task was queued, started or ended.
 * @property {{client: number, tag: string, done: number, total: number}} progress
 * @property {{id: number, text: string}} output A kernel printed.
 * @property {import("./protocol.js").Fault} fault Any client's kernel has faulted or overrun.
 * @property {import("./protocol.js").Status} status Comes at once, then about once a second.
 * @property {{durationMs: number}} resume The daemon restarted, and was away for that long.
 * @property {{count: number}} dropped The daemon gave up on events that were read too slowly.
 * @property {{error: import("./error.js").GrdError | undefined}} close With an error if lost.
 */

const NAMES = ["task", "progress", "output", "fault", "status", "resume", "dropped", "close"];
const TOPICS = ["task", "progress", "fault", "status"];

export class Events {
  #connection;
  #client;
  /** @type {Map<string, Set<(event: any) => void>>} */
  #listeners = new Map(NAMES.map((name) => [name, new Set()]));
  /**
   * The latest record of each timed launch, by its id.
   * @type {Map<number, TaskRecord | undefined>}
   */
  #timed = new Map();
  #timedCount = 0;
  #watchesAll = false;
  #subscribed = "";

  /**
   * @param {import("./connection.js").Connection} connection
   * @param {number} client
   */
  constructor(connection, client) {
    this.#connection = connection;
    this.#client = client;
    connection.onEvent = (event) => this.#emit(event.event, event);
    connection.onClose = (error) => this.#emit("close", { error });
  }

  /**
   * @param {string} name
   * @param {(event: any) => void} listener
   */
  add(name, listener) {
    checkChoice("on: the event", name, NAMES);
    if (typeof listener !== "function") {
      throw new TypeError(`on: the listener must be a function, but is ${describe(listener)}`);
    }
    const entry = (/** @type {unknown} */ event) => listener(event);
    this.#listeners.get(name)?.add(entry);
    this.#subscribe();
    return () => {
      this.#listeners.get(name)?.delete(entry);
      this.#subscribe();
    };
  }

  async watchAll() {
    await this.#connection.query("subscribe", { topics: this.#topics(), all: true });
    this.#watchesAll = true;
    // Listeners may have changed meanwhile, and that subscription was not for all.
    this.#subscribe(true);
  }

  /**
   * The daemon times the tasks that arrive while their client has subscribed to them.
   * @template {{id: number}} T
   * @param {(hooks: {result: () => TaskRecord | undefined, onEnd: () => void}) => T} submit
   */
  time(submit) {
    let id = 0;
    let hasEnded = false;
    const onEnd = () => {
      hasEnded = true;
      this.#timed.delete(id);
      this.#timedCount--;
      this.#subscribe();
    };
    this.#timedCount++;
    this.#subscribe();
    try {
      const task = submit({ result: () => this.#timed.get(id), onEnd });
      id = task.id;
      if (!hasEnded) {
        this.#timed.set(id, undefined);
      }
      return task;
    } catch (error) {
      onEnd();
      throw error;
    }
  }

  #topics() {
    return TOPICS.filter(
      (name) => this.#listeners.get(name)?.size || (name === "task" && this.#timedCount));
  }

  #subscribe(isForced = false) {
    const topics = this.#topics();
    if (this.#connection.isOpen && (isForced || String(topics) !== this.#subscribed)) {
      this.#subscribed = String(topics);
      this.#connection.post({ op: "subscribe", topics, all: this.#watchesAll });
      this.#connection.setWatching(
        topics.includes("status") || (this.#watchesAll && topics.length > 0));
    }
  }

  /**
   * @param {string} name
   * @param {import("./protocol.js").Message} event
   */
  #emit(name, event) {
    const isOwnEnd = name === "task" && event.client === this.#client && event.state === "done";
    if (isOwnEnd && this.#timed.has(event.id)) {
      this.#timed.set(event.id, /** @type {TaskRecord} */ (event));
    }
    const listeners = [...(this.#listeners.get(name) ?? [])];
    if (name === "output" && !listeners.length) {
      console.log("%s", event.text.replace(/\n$/, ""));
    }
    for (const listener of listeners) {
      try {
        listener(event);
      } catch (error) {
        // It is the program's own uncaught error, and must not cost the rest of the message.
        queueMicrotask(() => {
          throw error;
        });
      }
    }
  }
}
