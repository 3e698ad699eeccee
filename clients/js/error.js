/**
 * The protocol's codes, and "connection" for a daemon that is absent, lost or closed.
 * @typedef {"bad_request" | "unauthorized" | "forbidden" | "not_found" | "unsupported" | "limit"
 *   | "out_of_memory" | "compile_failed" | "failed" | "fault" | "timeout" | "interrupted"
 *   | "cancelled" | "dependency_failed" | "connection"} ErrorCode
 */

/** A failure of the daemon or of the way to it. Its stack is that of the call that failed. */
export class GrdError extends Error {
  /**
   * @param {ErrorCode} code
   * @param {string} message
   * @param {{request?: number, log?: string, cause?: Error}} [details]
   */
  constructor(code, message, details = {}) {
    const { request, log, cause } = details;
    super(message, cause && { cause });
    this.name = "GrdError";
    this.code = code;
    /** The `id` of the task that failed. */
    this.request = request;
    /** The compiler's output. */
    this.log = log;
    /**
     * Further failures that nobody had awaited when this one was reported.
     * @type {GrdError[]}
     */
    this.others = [];
  }
}
