// Messages that the daemon has not yet acknowledged, and that a restart could therefore lose. They
// are the very strings and frames that went to the socket, so keeping them copies nothing.

/** @typedef {{data: string | Uint8Array, lastId: number, next?: Entry}} Entry */

export class Backlog {
  /** @type {Entry | undefined} */
  #first;
  /** @type {Entry | undefined} */
  #last;

  /**
   * @param {string | Uint8Array} data A batch, or the frame of one request.
   * @param {number} lastId Of the requests in it.
   */
  add(data, lastId) {
    /** @type {Entry} */
    const entry = { data, lastId, next: undefined };
    if (this.#last) {
      this.#last.next = entry;
    } else {
      this.#first = entry;
    }
    this.#last = entry;
  }

  /** @param {number} id The daemon has this request, and so all before it. */
  acknowledge(id) {
    while (this.#first && this.#first.lastId <= id) {
      this.#first = this.#first.next;
    }
    if (!this.#first) {
      this.#last = undefined;
    }
  }

  /**
   * The messages with the requests above an id. They stay, since another restart may follow.
   * @param {number} accepted
   */
  *after(accepted) {
    this.acknowledge(accepted);
    const first = this.#first;
    if (typeof first?.data === "string") {
      // The protocol does not promise that a batch is taken whole.
      /** @type {{id: number}[]} */
      const batch = JSON.parse(first.data);
      first.data = JSON.stringify(batch.filter(({ id }) => id > accepted));
    }
    for (let entry = first; entry; entry = entry.next) {
      yield entry.data;
    }
  }
}
