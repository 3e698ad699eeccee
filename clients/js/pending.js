// Requests whose outcome is not yet known, and what each reply means for them.

import { isRefusedWork } from "./failures.js";

/** @typedef {import("./job.js").Job} Job */
/** @typedef {import("./outbox.js").Request} Request */
/** @typedef {import("./protocol.js").Message} Message */

export class Pending {
  /**
   * In the order of their ids.
   * @type {Map<number, Request>}
   */
  #requests = new Map();
  #onFailed;

  /** @param {(job: Job) => void} onFailed */
  constructor(onFailed) {
    this.#onFailed = onFailed;
  }

  get size() {
    return this.#requests.size;
  }

  /** @param {Request[]} requests */
  add(requests) {
    for (const request of requests) {
      this.#requests.set(request.id, request);
    }
  }

  *jobs() {
    for (const { job } of this.#requests.values()) {
      yield job;
    }
  }

  /** @param {number} id */
  isQuiet(id) {
    return this.#requests.get(id)?.isQuiet ?? false;
  }

  /**
   * @param {Message} reply
   * @param {Uint8Array} [payload]
   */
  answer(reply, payload) {
    const request = this.#requests.get(reply.id);
    if (!request) {
      return; // its job has failed already
    }
    // The error of a sync that names a request repeats that request's own reply.
    if (request.isSync && (reply.ok || reply.error.request !== undefined)) {
      this.#confirm(request, reply);
    } else if (reply.error) {
      this.#reject(request.job, reply.error);
    } else {
      if (payload) {
        request.job.plan.onPiece?.(reply, payload);
      }
      if (reply.ok) {
        this.#succeed(request, reply);
      }
    }
  }

  /**
   * @param {Job} job
   * @param {import("./error.js").GrdError} error
   */
  fail(job, error) {
    for (let index = 0; index < job.count; index++) {
      this.#requests.delete(job.id + index);
    }
    job.error = error;
    job.settle();
    this.#onFailed(job);
  }

  /**
   * The quiet requests before a sync have ended, and those that failed have said so.
   * @param {Request} sync
   * @param {Message} reply
   */
  #confirm(sync, reply) {
    for (const request of this.#requests.values()) {
      if (request.id > sync.id) {
        break;
      }
      if (request.isQuiet || request === sync) {
        this.#succeed(request, reply);
      }
    }
  }

  /**
   * @param {Request} request
   * @param {Message} reply
   */
  #succeed({ id, job }, reply) {
    this.#requests.delete(id);
    if (--job.unanswered === 0) {
      job.value = job.plan.result?.(reply);
      job.settle();
    }
  }

  /**
   * @param {Job} job
   * @param {Parameters<Job["explain"]>[0]} failure
   */
  #reject(job, failure) {
    const blocker = failure.code === "dependency_failed" ? job.blocker : undefined;
    const error = blocker ? job.explainBlocked(blocker) : job.explain(failure);
    this.fail(job, error);
    if (!isRefusedWork(job)) {
      return;
    }
    for (const later of this.jobs()) {
      if (later.id > job.id) {
        later.blocker ??= error;
        if (later.kind === "read" || later.kind === "announcement") {
          this.fail(later, later.explainBlocked(error));
        }
      }
    }
  }
}
