/**
 * A promise for work that is already on its way, and that need not be awaited: if it fails
 * unawaited, the next wait reports that. It is no native promise because the client must know
 * whether anybody is listening.
 * @template [T=void]
 */
export class Task {
  #observe;
  #cancel;
  /** @type {Promise<T> | undefined} */
  #promise;

  /**
   * @param {number} id
   * @param {() => Promise<T>} observe
   * @param {() => Promise<boolean>} cancel
   */
  constructor(id, observe, cancel) {
    /**
     * The `id` in this task's events, and the `request` in its error.
     * @readonly
     */
    this.id = id;
    this.#observe = observe;
    this.#cancel = cancel;
  }

  /**
   * @template [A=T]
   * @template [B=never]
   * @param {((value: T) => A | PromiseLike<A>) | null} [onDone]
   * @param {((error: any) => B | PromiseLike<B>) | null} [onFailed]
   * @returns {Promise<A | B>}
   */
  then(onDone, onFailed) {
    this.#promise ??= this.#observe();
    return this.#promise.then(onDone, onFailed);
  }

  /**
   * @template [B=never]
   * @param {((error: any) => B | PromiseLike<B>) | null} [onFailed]
   * @returns {Promise<T | B>}
   */
  catch(onFailed) {
    return this.then(undefined, onFailed);
  }

  /**
   * @param {(() => void) | null} [onEnded]
   * @returns {Promise<T>}
   */
  finally(onEnded) {
    return this.then().finally(onEnded);
  }

  /** Cancels the task unless it is already on a device, and says whether that was in time. */
  cancel() {
    return this.#cancel();
  }

  get [Symbol.toStringTag]() {
    return "Task";
  }
}
