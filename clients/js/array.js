// Arrays in the daemon, and contiguous views of them.

import { checkChoice, checkInteger, checkOptions, describe, encodeTimeout } from "./check.js";
import { checkDtype, decodeElements, decodeItem, elementSize, encodeElements } from "./dtype.js";
import { Handle } from "./handle.js";
import { WRITE_HEADER_SIZE } from "./outbox.js";
import { countOf, parseShape } from "./shape.js";
import { encodeValue } from "./value.js";

/** @typedef {import("./connection.js").Connection} Connection */
/** @typedef {import("./dtype.js").Dtype} Dtype */
/** @typedef {import("./protocol.js").Order} Order */
/** @typedef {"in" | "out" | "inout"} Access */
/** @typedef {import("./shape.js").Shape} Shape */
/** @typedef {{tag?: string}} TaskOptions */
/** @typedef {TaskOptions & {device?: number}} PlacedOptions */
/** @typedef {{timeoutMs?: number, signal?: AbortSignal}} WaitOptions */

/**
 * @template [T=void]
 * @typedef {import("./task.js").Task<T>} Task
 */

/**
 * Where in which of the daemon's arrays a view lies.
 * @typedef {{handle: Handle, offset: number, access?: Access, isView?: boolean}} Place
 */

/** @type {WeakMap<object, Place>} */
const places = new WeakMap();

/**
 * @template {Dtype} D
 * @param {string} call
 * @param {Connection} connection
 * @param {{dtype: D, shape: number[], order: Order}} layout
 */
export function createArray(call, connection, layout) {
  checkDtype(call, layout.dtype);
  checkChoice(`${call}: the order`, layout.order, ["C", "F"]);
  const { id } = connection.submit({ kind: "upkeep", call }, [
    { fields: { op: "array", ...layout } },
  ]);
  return new DeviceArray({ handle: new Handle(connection, id, "array"), offset: 0 }, layout);
}

/**
 * The protocol's reference to the elements of an array or view.
 * @param {string} what
 * @param {DeviceArray<Dtype>} array
 * @param {Connection} [user]
 */
export function referTo(what, array, user) {
  const { handle, offset, access } = placeOf(array);
  return { array: handle.idFor(what, user), offset, count: array.length, access };
}

/** @param {object} array */
function placeOf(array) {
  return /** @type {Place} */ (places.get(array));
}

/** @template {Dtype} D */
export class DeviceArray {
  /**
   * @param {Place} place
   * @param {{dtype: D, shape: readonly number[], order: Order, writable?: boolean}} layout
   */
  constructor(place, { dtype, shape, order, writable = true }) {
    places.set(this, place);
    /** @readonly */
    this.dtype = dtype;
    /** @readonly */
    this.shape = Object.freeze([...shape]);
    /** @readonly */
    this.order = order;
    /**
     * How many elements it has in all.
     * @readonly
     */
    this.length = countOf(shape);
    /** @readonly */
    this.byteLength = this.length * elementSize(dtype);
    /**
     * False for an array that was opened read-only.
     * @readonly
     */
    this.writable = writable;
  }

  /**
   * Overwrites every element, in storage order. `data` may be reused at once.
   * @param {import("./dtype.js").HostData} data
   * @param {PlacedOptions} [options]
   * @returns {Task}
   */
  write(data, options = {}) {
    const bytes = encodeElements("write", data, this.dtype);
    const size = elementSize(this.dtype);
    if (bytes.length !== this.byteLength) {
      const counts = `the array has ${this.length} elements, but the data ${bytes.length / size}`;
      throw new RangeError(`write: ${counts}; write to a subarray to change a part`);
    }
    const { array, offset } = referTo("write", this);
    const step = Math.floor((this.#connection.maxMessage - WRITE_HEADER_SIZE) / size);
    const { plan, device } = this.#place("write", options);
    const pieces = Array.from({ length: Math.ceil(this.length / step) || 1 }, (_, index) => ({
      fields: { op: "write", array, offset: offset + index * step, device },
      payload: bytes.subarray(index * step * size, (index + 1) * step * size),
    }));
    return this.#connection.submit(plan, pieces);
  }

  /**
   * Gives the elements in storage order, once the work that they depend on has finished.
   * @param {TaskOptions} [options]
   * @returns {Task<import("./dtype.js").HostArrays[D]>}
   */
  read(options = {}) {
    return this.#read("read", options, (buffer) => decodeElements(buffer, this.dtype));
  }

  /**
   * Gives the elements' bytes as they are stored.
   * @param {TaskOptions} [options]
   * @returns {Task<ArrayBuffer>}
   */
  readBytes(options = {}) {
    return this.#read("readBytes", options, (buffer) => buffer);
  }

  /**
   * Gives the only element.
   * @param {TaskOptions} [options]
   * @returns {Task<import("./dtype.js").Item<D>>}
   */
  item(options = {}) {
    if (this.length !== 1) {
      throw new RangeError(`item: the array has ${this.length} elements; pick one with at()`);
    }
    return this.#read("item", options, (buffer) => decodeItem(buffer, this.dtype));
  }

  /**
   * @param {import("./value.js").Value} value
   * @param {PlacedOptions} [options]
   * @returns {Task}
   */
  fill(value, options = {}) {
    const encoded = encodeValue("fill: the value", value, this.dtype);
    const { plan, device } = this.#place("fill", options);
    const fields = { op: "fill", ...this.#range("fill"), value: encoded, device };
    return this.#connection.submit(plan, [{ fields }]);
  }

  /**
   * Overwrites this array with another of the same type and length, in storage order.
   * @param {DeviceArray<D>} source
   * @param {PlacedOptions} [options]
   * @returns {Task}
   */
  copyFrom(source, options = {}) {
    if (!(source instanceof DeviceArray)) {
      throw new TypeError(`copyFrom: expected an array of grd's, but got ${describe(source)}`);
    }
    const isMatrix = (/** @type {DeviceArray<D>} */ { shape }) =>
      shape.filter((length) => length > 1).length > 1;
    if (source.order !== this.order && isMatrix(source) && isMatrix(this)) {
      throw new TypeError(`copyFrom: the source has order ${source.order}, not ${this.order}`);
    }
    const from = source.#range("copyFrom", this.#connection);
    const { plan, device } = this.#place("copy", options);
    const fields = { op: "copy", from, to: this.#range("copyFrom"), device };
    return this.#connection.submit(plan, [{ fields }]);
  }

  /**
   * Brings the elements to a device; by default, to where most of them are.
   * @param {PlacedOptions} [options]
   * @returns {Task}
   */
  preload(options = {}) {
    const { plan, device } = this.#place("preload", options);
    const fields = { op: "preload", ...this.#range("preload"), device };
    return this.#connection.submit(plan, [{ fields }]);
  }

  /** Keeps the whole array from being evicted from any device that it is on, or comes to. */
  pin() {
    return this.#setPinned("pin", true);
  }

  /** Lets it be evicted again, however often it was pinned. */
  unpin() {
    return this.#setPinned("unpin", false);
  }

  /**
   * A view of rows `begin` up to `end`, or of columns in order F. Negative ones count from the end.
   * @param {number} [begin]
   * @param {number} [end]
   * @returns {DeviceArray<D>}
   */
  subarray(begin = 0, end) {
    const { length, inner } = this.#split("subarray");
    const [first, last] = [begin, end ?? length].map((index) => {
      checkInteger("subarray: an index", index, -length, length);
      return index < 0 ? index + length : index;
    });
    if (last < first) {
      throw new RangeError(`subarray: the end, ${last}, comes before the beginning, ${first}`);
    }
    const shape = this.order === "C" ? [last - first, ...inner] : [...inner, last - first];
    return this.#view(shape, first * countOf(inner));
  }

  /**
   * A view of one row, or of one column in order F. In one dimension that is one element.
   * @param {number} index
   * @returns {DeviceArray<D>}
   */
  at(index) {
    const { length, inner } = this.#split("at");
    checkInteger("at: the index", index, -length, length - 1);
    return this.#view(inner, (index < 0 ? index + length : index) * countOf(inner));
  }

  /**
   * A view of the same elements in the same storage order.
   * @param {Shape} shape
   * @returns {DeviceArray<D>}
   */
  reshape(shape) {
    const lengths = parseShape("reshape", shape);
    if (countOf(lengths) !== this.length) {
      throw new RangeError(`reshape: ${this.length} elements do not make the shape [${lengths}]`);
    }
    return this.#view(lengths, 0);
  }

  /**
   * A view that, as a kernel's argument, overrides the access of the parameter's type.
   * @param {Access} access
   * @returns {DeviceArray<D>}
   */
  as(access) {
    checkChoice("as: the access", access, ["in", "out", "inout"]);
    return new DeviceArray({ ...placeOf(this), access }, this);
  }

  /**
   * Lets any client open this array by name.
   * @param {string} name
   * @param {{writable?: boolean, keep?: boolean}} [options]
   * @returns {Task}
   */
  publish(name, options = {}) {
    checkOptions("publish", options, ["writable", "keep"]);
    const fields = { op: "publish", array: this.#wholeId("publish"), name, ...options };
    return this.#connection.submit({ kind: "announcement", call: "publish" }, [{ fields }]);
  }

  /**
   * Raises the array's version once earlier writes have finished, and gives the new one.
   * @param {TaskOptions} [options]
   * @returns {Task<number>}
   */
  signal(options = {}) {
    const plan = this.#plan("announcement", "signal", options);
    const fields = { op: "signal", array: this.#wholeId("signal") };
    return this.#connection.submit({ ...plan, result: (reply) => reply.version }, [{ fields }]);
  }

  /**
   * Gives the array's version once that is above `after`.
   * @param {number} [after]
   * @param {WaitOptions} [options]
   * @returns {Promise<number>}
   */
  async wait(after = 0, options = {}) {
    checkInteger("wait: the last version seen", after, 0);
    checkOptions("wait", options, ["timeoutMs", "signal"]);
    const timeout = encodeTimeout("wait", options.timeoutMs);
    const fields = { op: "wait", array: this.#wholeId("wait"), after, timeout_ms: timeout };
    const plan = { call: "wait", keeps: this };
    return (await this.#connection.wait(plan, fields, options.signal)).version;
  }

  /** Releases the array and all views of it. Work that was sent before still sees it. */
  free() {
    placeOf(this).handle.free();
  }

  get #connection() {
    return placeOf(this).handle.connection;
  }

  /**
   * @param {string} call
   * @param {Connection} [user]
   */
  #range(call, user) {
    return { ...referTo(call, this, user), access: undefined };
  }

  /** @param {string} call */
  #wholeId(call) {
    const { handle, isView } = placeOf(this);
    if (isView) {
      throw new TypeError(`${call}: names and versions belong to a whole array, not to a view`);
    }
    return handle.idFor(call);
  }

  /**
   * @param {import("./job.js").Kind} kind
   * @param {string} call
   * @param {TaskOptions} options
   */
  #plan(kind, call, options) {
    checkOptions(call, options, ["tag"]);
    return { kind, call, tag: options.tag };
  }

  /**
   * @param {string} call
   * @param {PlacedOptions} options
   */
  #place(call, options) {
    checkOptions(call, options, ["tag", "device"]);
    const { tag, device } = options;
    this.#connection.checkDevice(call, device);
    return { plan: this.#plan("work", call, { tag }), device };
  }

  /**
   * @param {string} call
   * @param {boolean} pinned
   * @returns {Task}
   */
  #setPinned(call, pinned) {
    const fields = { op: "pin", array: placeOf(this).handle.idFor(call), pinned };
    return this.#connection.submit({ kind: "upkeep", call }, [{ fields }]);
  }

  /**
   * @template T
   * @param {string} call
   * @param {TaskOptions} options
   * @param {(buffer: ArrayBuffer) => T} decode
   * @returns {Task<T>}
   */
  #read(call, options, decode) {
    const range = this.#range(call);
    const size = elementSize(this.dtype);
    const bytes = new Uint8Array(this.byteLength);
    let filled = 0;
    return this.#connection.submit({
      ...this.#plan("read", call, options),
      onPiece: ({ offset }, payload) => {
        const start = (offset - range.offset) * size;
        // A browser or a proxy may drop the last messages of a connection that ends abruptly. That
        // must not pass for zeros.
        if (start > filled) {
          throw new Error("a piece of a read was lost on the way");
        }
        bytes.set(payload, start);
        filled = start + payload.length;
      },
      result: () => decode(bytes.buffer),
    }, [{ fields: { op: "read", ...range } }]);
  }

  /**
   * The length of the axis whose slices are contiguous, and the shape of one slice.
   * @param {string} call
   */
  #split(call) {
    const inner = [...this.shape];
    const length = this.order === "C" ? inner.shift() : inner.pop();
    if (length === undefined) {
      throw new RangeError(`${call}: the array has no dimensions`);
    }
    return { length, inner };
  }

  /**
   * @param {number[]} shape
   * @param {number} skipped
   */
  #view(shape, skipped) {
    const { dtype, order, writable } = this;
    const place = { ...placeOf(this), offset: placeOf(this).offset + skipped, isView: true };
    return new DeviceArray(place, { dtype, shape, order, writable });
  }
}
