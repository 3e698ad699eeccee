// Compiled modules, their kernels and their variables.

import { DeviceArray, referTo } from "./array.js";
import { checkInteger, checkOptions, describe, encodeTimeout } from "./check.js";
import { bytesOf, checkDtype } from "./dtype.js";
import { Handle } from "./handle.js";
import { encodeBytes, encodeValue } from "./value.js";

/** @typedef {import("./connection.js").Connection} Connection */
/** @typedef {import("./dtype.js").Dtype} Dtype */
/** @typedef {import("./events.js").Events} Events */
/** @typedef {import("./protocol.js").Parameter} Parameter */
/** @typedef {import("./protocol.js").TaskRecord} TaskRecord */

/**
 * CUDA C++ source, PTX text, or the bytes of a cubin.
 * @typedef {string | {ptx: string} | {cubin: ArrayBuffer | ArrayBufferView}} Code
 */
/** @typedef {{options?: readonly string[], headers?: Record<string, string>}} CompileOptions */

/**
 * Host bytes stand for a struct that is passed by value.
 * @typedef {DeviceArray<Dtype> | import("./value.js").Value | ArrayBuffer | ArrayBufferView | null}
 *   Argument
 */

/**
 * @typedef {object} LaunchOptions
 * @property {number | readonly number[]} grid In blocks.
 * @property {number | readonly number[]} block In threads.
 * @property {number} [shared] Bytes of dynamic shared memory.
 * @property {number} [device]
 * @property {string} [tag] A label for progress events and for cancelling.
 * @property {number} [timeoutMs] It fails with `timeout` if it runs for longer.
 * @property {boolean} [timed] Makes the task give its record, with the times on the device.
 */

const LAUNCH_OPTIONS = ["grid", "block", "shared", "device", "tag", "timeoutMs", "timed"];

/** @param {Code} code */
function encodeCode(code) {
  if (typeof code === "string") {
    return { fields: { source: code } };
  }
  const { ptx, cubin } = Object(code);
  if (typeof ptx === "string" && !cubin) {
    return { fields: { ptx } };
  }
  if (ptx || !bytesOf(cubin)) {
    const forms = "source as a string, {ptx: string} or {cubin: bytes}";
    throw new TypeError(`module: expected ${forms}, but got ${describe(code)}`);
  }
  return { payload: bytesOf(cubin) };
}

/**
 * @param {Connection} connection
 * @param {Events} events
 * @param {Code} code
 * @param {readonly string[]} kernels
 * @param {CompileOptions} options
 */
export async function compile(connection, events, code, kernels, options) {
  checkOptions("module", options, ["options", "headers"]);
  const { fields, payload } = encodeCode(code);
  const task = connection.submit({ kind: "query", call: "module", result: (reply) => reply }, [
    { fields: { op: "module", ...fields, kernels, ...options }, payload },
  ]);
  try {
    const reply = await task;
    return new Module(new Handle(connection, task.id, "module"), events, reply);
  } catch (error) {
    // A module that does not compile still has its id.
    connection.post({ op: "free", object: task.id });
    throw error;
  }
}

export class Module {
  #handle;

  /**
   * @param {Handle} handle
   * @param {Events} events
   * @param {import("./protocol.js").Message} reply
   */
  constructor(handle, events, reply) {
    this.#handle = handle;
    /**
     * The compiler's warnings.
     * @type {string}
     * @readonly
     */
    this.log = reply.log ?? "";
    /**
     * Whether no compiler had to run.
     * @type {boolean}
     * @readonly
     */
    this.cached = reply.cached;
    /** @type {{name: string, parameters: Parameter[]}[]} */
    const described = reply.kernels;
    /**
     * By name, without any signature.
     * @type {Readonly<Record<string, Kernel>>}
     * @readonly
     */
    this.kernels = Object.fromEntries(
      described.map((kernel) => [kernel.name, new Kernel(this, handle, events, kernel)]));
  }

  /**
   * A `__device__` or `__constant__` variable, as an array.
   * @template {Dtype} D
   * @param {string} name
   * @param {D} dtype
   * @returns {Promise<DeviceArray<D>>}
   */
  async variable(name, dtype) {
    checkDtype("variable", dtype);
    const { connection } = this.#handle;
    const module = this.#handle.idFor("variable");
    const { id, shape } = await connection.query("symbol", { module, name, dtype });
    const place = { handle: new Handle(connection, id, "array"), offset: 0 };
    return new DeviceArray(place, { dtype, shape, order: "C" });
  }

  /** Releases the module and its kernels. Launches that were sent before still run. */
  free() {
    this.#handle.free();
  }
}

export class Kernel {
  #handle;
  #events;

  /**
   * @param {Module} module
   * @param {Handle} handle
   * @param {Events} events
   * @param {{name: string, parameters: Parameter[]}} description
   */
  constructor(module, handle, events, { name, parameters }) {
    this.#handle = handle;
    this.#events = events;
    /** @readonly */
    this.module = module;
    /** @readonly */
    this.name = name;
    /**
     * @type {readonly Parameter[]}
     * @readonly
     */
    this.parameters = parameters;
  }

  /**
   * Queues a run of the kernel, and returns at once.
   * @param {LaunchOptions} options
   * @param {Argument[]} args
   * @returns {import("./task.js").Task<TaskRecord | undefined>}
   */
  launch(options, ...args) {
    const call = `launch ${this.name}`;
    checkOptions(call, options, LAUNCH_OPTIONS);
    const { grid, block, shared, device, tag, timeoutMs, timed } = options;
    checkDimensions(`${call}: grid`, grid);
    checkDimensions(`${call}: block`, block);
    if (args.length !== this.parameters.length) {
      const types = this.parameters.map(({ type }) => type).join(", ");
      throw new TypeError(`${call}: the kernel takes (${types}), but got ${args.length} arguments`);
    }
    const fields = {
      op: "launch",
      module: this.#handle.idFor(call),
      kernel: this.name,
      grid,
      block,
      shared,
      device,
      timeout_ms: encodeTimeout(call, timeoutMs, 1),
      args: args.map((argument, index) => this.#encode(call, argument, index)),
    };
    const submit = (/** @type {{result?: () => TaskRecord | undefined}} */ hooks) =>
      this.#handle.connection.submit({ kind: "work", call, tag, ...hooks }, [{ fields }]);
    return timed ? this.#events.time(submit) : submit({});
  }

  /**
   * @param {string} call
   * @param {Argument} argument
   * @param {number} index
   */
  #encode(call, argument, index) {
    const { kind, type, dtype } = this.parameters[index];
    const what = `${call}: argument ${index + 1} (${type})`;
    if (argument instanceof DeviceArray) {
      return referTo(what, argument, this.#handle.connection);
    }
    if (argument === null) {
      return null;
    }
    if (kind === "pointer") {
      const expected = "an array from array() or zeros(), or null";
      throw new TypeError(`${what} must be ${expected}, but is ${describe(argument)}`);
    }
    const bytes = bytesOf(argument);
    if (!bytes && kind !== "scalar" && !dtype) {
      const other = kind === "unknown" ? ", or give the kernel a signature" : "";
      throw new TypeError(`${what}: pass its bytes in an ArrayBuffer or a view of one${other}`);
    }
    return bytes ? encodeBytes(bytes) : encodeValue(what, argument, dtype);
  }
}

/**
 * @param {string} what
 * @param {number | readonly number[]} dimensions
 */
function checkDimensions(what, dimensions) {
  for (const length of Array.isArray(dimensions) ? dimensions : [dimensions]) {
    checkInteger(what, length, 1);
  }
}
