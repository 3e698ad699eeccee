// y = 2x + y on a million numbers. Start grd, then run: node demos/examples/saxpy.mjs

// With the package installed, this is: import { connect } from "grd";
import { connect } from "../../clients/js/grd.js";

const source = `
__global__ void saxpy(const float *x, float *y, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}`;
const n = 1_000_000;

const gpu = await connect();
const saxpy = await gpu.kernel(source, "saxpy");
const x = gpu.array(Float32Array.from({ length: n }, (_, index) => index));
const y = gpu.zeros(n, "float32");

y.fill(1);
saxpy.launch({ grid: Math.ceil(n / 256), block: 256 }, x, y, 2, n);
const result = await y.read();

console.log(`${result.subarray(0, 4).join(", ")}, ..., ${result[n - 1]}`);
await gpu.close();
