// Failures that nobody has awaited. Each is kept until its own task is awaited, or until a later
// wait reports it.

/** @typedef {import("./job.js").Job} Job */
/** @typedef {import("./error.js").GrdError} GrdError */

const MAX_KEPT = 100;

// A task that fails spoils what it would have written, so the daemon guards its readers. One that
// is refused leaves the old values readable, and only its code tells the two apart.
const REFUSALS = ["bad_request", "forbidden", "not_found", "unsupported", "limit", "out_of_memory"];

/** @param {Job} job */
export function isRefusedWork({ kind, error }) {
  return (kind === "work" || kind === "upkeep") && REFUSALS.includes(error?.code ?? "");
}

/**
 * Whether it merely follows from another failure.
 * @param {GrdError | undefined} error
 */
function isConsequence(error) {
  return error?.code === "dependency_failed" || error?.code === "connection";
}

/**
 * The first job's error, with the independent ones that followed it.
 * @param {Job[]} jobs
 */
function merge(jobs) {
  const errors = jobs.flatMap(({ error }) => error ?? []);
  const first = errors.shift();
  first?.others.push(...errors.filter((error) => !isConsequence(error)));
  return first;
}

export class Failures {
  /**
   * In the order of their ids.
   * @type {Job[]}
   */
  #jobs = [];
  /** Requests below this id were sent before the caller heard of the latest failure. */
  #excusedBelow = 0;
  /**
   * An unreported refusal, during which no further work may run.
   * @type {GrdError | undefined}
   */
  refusal;

  get first() {
    return this.#jobs.at(0);
  }

  /** @param {Job} job */
  add(job) {
    const code = job.error?.code;
    const isExcused = job.isUnwanted || job.blocker || job.id < this.#excusedBelow;
    if (code === "cancelled" ? job.isUnwanted : code === "dependency_failed" && isExcused) {
      return;
    }
    if (this.#jobs.length < MAX_KEPT || (isRefusedWork(job) && !this.refusal)) {
      this.#keep([...this.#jobs, job].sort((a, b) => a.id - b.id));
    }
  }

  /**
   * What to throw at a caller who awaits this settled job, if anything.
   * @param {Job} job
   * @param {number} nextId
   */
  report(job, nextId) {
    if (job.kind === "query") {
      this.#keep(this.#jobs.filter((kept) => kept !== job));
      return job.error;
    }
    const looksBack = !job.error || isConsequence(job.error);
    const earlier = looksBack ? this.#jobs.filter(({ id }) => id < job.id) : [];
    const error = merge(earlier) ?? job.error;
    if (error) {
      const { id } = earlier.at(0) ?? job;
      const isHeard = (/** @type {Job} */ kept) => kept === job || earlier.includes(kept)
        || (kept.id > id && kept.error?.code === "dependency_failed");
      this.#keep(this.#jobs.filter((kept) => !isHeard(kept)));
      this.#excusedBelow = nextId;
    }
    return error;
  }

  reportAll() {
    const error = merge(this.#jobs);
    this.#keep([]);
    return error;
  }

  /** @param {Job[]} jobs */
  #keep(jobs) {
    this.#jobs = jobs;
    this.refusal = jobs.find(isRefusedWork)?.error;
  }
}
