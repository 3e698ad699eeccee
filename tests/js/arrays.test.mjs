import assert from "node:assert/strict";
import { Buffer } from "node:buffer";

import { suite, until, values } from "./harness.mjs";

const FLOATS = [0, -0, 1.5, NaN, Infinity, -Infinity];
const CASES = {
  bool: Uint8Array.of(0, 1),
  int8: Int8Array.of(-128, 127),
  int16: Int16Array.of(-32768, 32767),
  int32: Int32Array.of(-(2 ** 31), 2 ** 31 - 1),
  int64: BigInt64Array.of(-(2n ** 63n), 2n ** 63n - 1n),
  uint8: Uint8Array.of(0, 255),
  uint16: Uint16Array.of(0, 65535),
  uint32: Uint32Array.of(0, 2 ** 32 - 1),
  uint64: BigUint64Array.of(0n, 2n ** 64n - 1n),
  float16: Float32Array.of(...FLOATS, 65504, 2 ** -24),
  bfloat16: Float32Array.of(...FLOATS, 2 ** 127, 2 ** -133),
  float32: Float32Array.of(...FLOATS, 0.1, 1e-45),
  float64: Float64Array.of(...FLOATS, 0.1 + 0.2, 5e-324, 1e300),
  complex64: Float32Array.of(...FLOATS),
  complex128: Float64Array.of(...FLOATS),
};

suite("arrays", { max_message: "64K", max_queued_bytes: "256K" }, (test) => {
  test("every type survives as a typed array, as a list and as a scalar", async (gpu) => {
    for (const [dtype, data] of Object.entries(CASES)) {
      const array = gpu.array(data, { dtype });
      const result = await array.read();
      assert.equal(result.constructor, data.constructor, dtype);
      assert.deepEqual([...result], [...data], dtype);
      assert.deepEqual(await values(gpu.array([...data], { dtype })), [...data], dtype);
      const filled = gpu.zeros(array.length, dtype);
      for (let index = 0; index < array.length; index++) {
        filled.at(index).fill(await array.at(index).item());
      }
      assert.deepEqual(await values(filled), [...data], dtype);
    }
  });

  test("the data decides the type", async (gpu) => {
    const samples = [Uint8ClampedArray.of(1), Buffer.of(1), Int16Array.of(1), [1], [1n], [true]];
    assert.deepEqual(samples.map((data) => gpu.array(data).dtype),
      ["uint8", "uint8", "int16", "float64", "int64", "bool"]);
    assert.equal(await gpu.array([true]).item(), true);
    assert.deepEqual(await values(gpu.array(Int8Array.of(1, 2, 3, 4).subarray(1, 3))), [2, 3]);
    const raw = gpu.array(Uint16Array.of(0x3c00).buffer, { dtype: "float16" });
    assert.equal(await raw.item(), 1);
  });

  test("half types decode and round as the daemon does", async (gpu) => {
    for (const dtype of ["float16", "bfloat16"]) {
      const bits = Uint16Array.from({ length: 1 << 16 }, (_, index) => index);
      const decoded = await gpu.array(bits.buffer, { dtype }).read();
      const again = new Uint16Array(await gpu.array(decoded, { dtype }).readBytes());
      assert.ok(bits.every((each, index) => again[index] === each || isNaN(decoded[index])));

      const finite = decoded.subarray(0, decoded.indexOf(Infinity));
      const samples = [];
      for (let index = 1; index < finite.length; index += 37) {
        const tie = (finite[index - 1] + finite[index]) / 2;
        samples.push(tie, -tie * (1 + 2 ** -40), tie * (1 - 2 ** -40));
      }
      const filled = gpu.zeros(samples.length, dtype);
      samples.forEach((sample, index) => filled.at(index).fill(sample));
      assert.deepEqual(await gpu.array(samples, { dtype }).readBytes(), await filled.readBytes());
    }
  });

  test("a large write is split, and its data may be reused at once", async (gpu) => {
    const data = Float64Array.from({ length: 1_500_001 }, (_, index) => index);
    const expected = data.slice();
    const array = gpu.zeros(data.length + 3, "float64").subarray(3);
    const written = array.write(data, { tag: "\u0001".repeat(128) });
    data.fill(-1);
    await written;
    assert.deepEqual(await array.read(), expected);
  });

  test("views follow the order", async (gpu) => {
    const rows = gpu.array(Int32Array.of(0, 1, 2, 3, 4, 5), { shape: [3, 2] });
    assert.deepEqual(await values(rows.at(-1)), [4, 5]);
    assert.deepEqual(rows.subarray(1).shape, [2, 2]);
    assert.equal(await rows.subarray(1).at(0).at(1).item(), 3);
    const columns = gpu.array(Int32Array.of(0, 1, 2, 3, 4, 5), { shape: [3, 2], order: "F" });
    assert.deepEqual(await values(columns.at(1)), [3, 4, 5]);
    assert.deepEqual(columns.subarray(0, -1).shape, [3, 1]);
    rows.at(0).copyFrom(columns.reshape(6).subarray(3, 5));
    rows.at(1).fill(9);
    rows.at(2).write([7, 8]);
    assert.deepEqual(await values(rows), [3, 4, 9, 9, 7, 8]);
    assert.throws(() => rows.copyFrom(columns), /order F, not C/);
  });

  test("arrays may be empty, or have no dimensions", async (gpu) => {
    assert.deepEqual(await gpu.array(new Float32Array()).read(), new Float32Array());
    assert.deepEqual(await values(gpu.zeros(4, "int8").subarray(4)), []);
    assert.equal(await gpu.zeros([], "uint64").item(), 0n);
  });

  test("bad input throws at the call, and names the cause", async (gpu, daemon) => {
    const array = gpu.zeros(2, "int8");
    const other = await daemon.connect();
    const cases = [
      [() => gpu.zeros(2, "float"), /dtype must be one of .* but is "float"/],
      [() => gpu.zeros([2, -1], "int8"), /shape must be a whole number from 0 up, but is -1/],
      [() => gpu.zeros(2, "int8", { layout: "F" }), /no option "layout"/],
      [() => gpu.array("abc"), /expected a typed array/],
      [() => gpu.array(new ArrayBuffer(4)), /need a dtype/],
      [() => gpu.array([[1], [2]]), /flatten/],
      [() => gpu.array([1, 2, 3], { shape: [2, 2] }), /3 elements do not make the shape/],
      [() => gpu.array([1, 2, 3], { dtype: "complex64" }), /real part/],
      [() => gpu.array([2 ** 60], { dtype: "int64" }), /BigInt/],
      [() => gpu.array([65520], { dtype: "float16" }), /does not fit float16/],
      [() => gpu.array(Uint8Array.of(2), { dtype: "bool" }), /does not fit bool/],
      [() => array.write([1, 128]), /element 1, 128, does not fit int8/],
      [() => array.write(Float32Array.of(0.5, 1)), /0.5, does not fit/],
      [() => array.write([1]), /has 2 elements, but the data 1/],
      [() => array.fill("1"), /must be a number/],
      [() => array.fill(1, { tag: "a\0" }), /NUL/],
      [() => array.fill(1, { tag: "\ud800" }), /surrogate/],
      [() => array.at(2), /from -2 to 1/],
      [() => array.subarray(2, 1), /comes before/],
      [() => array.reshape(3), /do not make/],
      [() => array.item(), /2 elements/],
      [() => array.copyFrom(other.zeros(2, "int8")), /another client's/],
    ];
    for (const [call, pattern] of cases) {
      assert.throws(call, pattern);
    }
    await array.fill(1, { tag: "\\u0000 \u{1f600}" });
    await other.close();
  });

  test("free spares earlier work, and covers views", async (gpu) => {
    const array = gpu.array([1, 2]);
    const view = array.at(1);
    const read = view.item();
    array.free();
    array.free();
    assert.equal(await read, 2);
    assert.throws(() => view.read(), /has been freed/);
    const memory = async () => (await gpu.status()).clients.find(({ id }) => id === gpu.id).memory;
    await until(async () => (await memory()) === 0);
  });

  test("an array is freed once neither it nor a view can be reached", async (_, daemon) => {
    const { status, stdout, stderr } = daemon.run(`
      const gpu = await connect();
      const memory = async () => (await gpu.status()).clients.at(-1).memory;
      const make = () => {
        const array = gpu.zeros(1 << 20, "uint8");
        return [array.fill(7), array.at(5)];
      };
      const tasks = Array.from({ length: 8 }, () => make()[0]);
      const view = make()[1];
      await gpu.sync();
      while ((await memory()) >= 2 << 20) {
        gc();
      }
      console.log(await view.item(), tasks.length);`);
    assert.deepEqual([status, stdout], [0, "7 8\n"], stderr);
  });
});
