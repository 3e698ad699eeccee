// The image pipeline's kernels. They sharpen a photo's subject and soften its background, one
// colour channel at a time. A channel is a plane of bytes, row after row; the planes in between are
// floats from 0 to 1. Outside the image every plane is 0.
//
// Every kernel takes one-dimensional blocks of THREADS threads and a one-dimensional grid, so any
// width and height work. Kernels that look at neighbours need a block for each tile of TILE x TILE
// pixels. The others stride over the plane, with a grid of any size.

constexpr int THREADS = 256;
constexpr int WARP = 32;
constexpr int TILE = 32;
// A thread of a tile computes this many pixels, one below the other, so that it can reuse reads.
constexpr int ROWS = TILE * TILE / THREADS;

__device__ inline float to_unit(unsigned char value)
{
    return value * (1.0f / 255);
}

__device__ inline float to_unit(float value)
{
    return value;
}

// A block's pixels, with a border of RADIUS around them.
template <int RADIUS> struct Tile {
    static constexpr int SIDE = TILE + 2 * RADIUS;
    float pixels[SIDE][SIDE];
};

// Which pixels a thread computes: `column` and `row` within the tile at `left` and `top`.
struct Place {
    int width, height, left, top, column, row;

    __device__ Place(int width, int height) : width(width), height(height)
    {
        int across = (width + TILE - 1) / TILE;
        left = blockIdx.x % across * TILE;
        top = blockIdx.x / across * TILE;
        column = threadIdx.x % TILE;
        row = threadIdx.x / TILE * ROWS;
    }

    template <int RADIUS, typename Pixel>
    __device__ void load(Tile<RADIUS> &tile, const Pixel *__restrict__ plane) const
    {
        constexpr int SIDE = Tile<RADIUS>::SIDE;
#pragma unroll
        for (int start = 0; start < SIDE * SIDE; start += THREADS) {
            int i = start + threadIdx.x;
            int x = left - RADIUS + i % SIDE;
            int y = top - RADIUS + i / SIDE;
            if (i < SIDE * SIDE) {
                bool is_inside = x >= 0 && x < width && y >= 0 && y < height;
                tile.pixels[i / SIDE][i % SIDE] = is_inside ? to_unit(plane[y * width + x]) : 0;
            }
        }
        __syncthreads();
    }

    __device__ void store(float *plane, int down, float value) const
    {
        int x = left + column;
        int y = top + row + down;
        if (x < width && y < height) {
            plane[y * width + x] = value;
        }
    }
};

// A Gaussian is the product of a horizontal and a vertical one, so it takes two short passes.
template <int DIAMETER>
__device__ void blur(const unsigned char *in, float *out, int width, int height, float sigma)
{
    constexpr int RADIUS = DIAMETER / 2;
    __shared__ Tile<RADIUS> tile;
    __shared__ float smeared[Tile<RADIUS>::SIDE][TILE];
    __shared__ float weights[DIAMETER];

    if (threadIdx.x < DIAMETER) {
        float distance = (int)threadIdx.x - RADIUS;
        weights[threadIdx.x] = expf(-distance * distance / (2 * sigma * sigma));
    }
    Place place(width, height);
    place.load(tile, in);

    float taps[DIAMETER];
    float total = 0;
    for (int i = 0; i < DIAMETER; i++) {
        taps[i] = weights[i];
        total += taps[i];
    }
    for (int y = threadIdx.x / TILE; y < Tile<RADIUS>::SIDE; y += THREADS / TILE) {
        float sum = 0;
        for (int i = 0; i < DIAMETER; i++) {
            sum += taps[i] * tile.pixels[y][place.column + i];
        }
        smeared[y][place.column] = sum;
    }
    __syncthreads();

    float scale = 1 / (total * total);
    for (int down = 0; down < ROWS; down++) {
        float sum = 0;
        for (int i = 0; i < DIAMETER; i++) {
            sum += taps[i] * smeared[place.row + down + i][place.column];
        }
        place.store(out, down, sum * scale);
    }
}

extern "C" __global__ void blur7(const unsigned char *in, float *out, int width, int height,
                                 float sigma)
{
    blur<7>(in, out, width, height, sigma);
}

extern "C" __global__ void blur9(const unsigned char *in, float *out, int width, int height,
                                 float sigma)
{
    blur<9>(in, out, width, height, sigma);
}

// The magnitude of the 3 x 3 gradient.
extern "C" __global__ void sobel(const float *in, float *out, int width, int height)
{
    __shared__ Tile<1> tile;
    Place place(width, height);
    place.load(tile, in);
    for (int down = 0; down < ROWS; down++) {
        const float *above = &tile.pixels[place.row + down][place.column];
        const float *level = &tile.pixels[place.row + down + 1][place.column];
        const float *below = &tile.pixels[place.row + down + 2][place.column];
        float dx = (above[2] - above[0]) + 2 * (level[2] - level[0]) + (below[2] - below[0]);
        float dy = (below[0] - above[0]) + 2 * (below[1] - above[1]) + (below[2] - above[2]);
        place.store(out, down, sqrtf(dx * dx + dy * dy));
    }
}

// Calls `visit` with each of this thread's indices below `count`.
template <typename Visit> __device__ void for_each_pixel(unsigned count, Visit visit)
{
    unsigned stride = gridDim.x * THREADS;
#pragma unroll 4
    for (unsigned i = blockIdx.x * THREADS + threadIdx.x; i < count; i += stride) {
        visit(i);
    }
}

template <bool IS_MAXIMUM> __device__ float extreme(float a, float b)
{
    return IS_MAXIMUM ? fmaxf(a, b) : fminf(a, b);
}

// Gives every thread the extreme of all their values.
template <bool IS_MAXIMUM> __device__ float block_extreme(float value)
{
    __shared__ float of_warp[THREADS / WARP];
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        value = extreme<IS_MAXIMUM>(value, __shfl_xor_sync(0xffffffff, value, distance));
    }
    if (threadIdx.x % WARP == 0) {
        of_warp[threadIdx.x / WARP] = value;
    }
    __syncthreads();
    for (int warp = 0; warp < THREADS / WARP; warp++) {
        value = extreme<IS_MAXIMUM>(value, of_warp[warp]);
    }
    return value;
}

// Each block leaves one partial result for `stretch` to finish. So there are no atomics, and
// nothing has to be reset between runs.
template <bool IS_MAXIMUM> __device__ void find_extreme(const float *in, float *partials, int count)
{
    float best = in[0];
    for_each_pixel(count, [&](unsigned i) { best = extreme<IS_MAXIMUM>(best, in[i]); });
    best = block_extreme<IS_MAXIMUM>(best);
    if (threadIdx.x == 0) {
        partials[blockIdx.x] = best;
    }
}

template <bool IS_MAXIMUM> __device__ float finish_extreme(const float *partials, int count)
{
    float best = partials[0];
    for (int i = threadIdx.x; i < count; i += THREADS) {
        best = extreme<IS_MAXIMUM>(best, partials[i]);
    }
    return block_extreme<IS_MAXIMUM>(best);
}

extern "C" __global__ void minimum(const float *in, float *partials, int count)
{
    find_extreme<false>(in, partials, count);
}

extern "C" __global__ void maximum(const float *in, float *partials, int count)
{
    find_extreme<true>(in, partials, count);
}

// Maps a plane's range onto 0 to `factor`, cut off at 1. A flat plane becomes 0.
extern "C" __global__ void stretch(float *plane, const float *minima, const float *maxima,
                                   int count, int partial_count, float factor)
{
    float low = finish_extreme<false>(minima, partial_count);
    float high = finish_extreme<true>(maxima, partial_count);
    float scale = high > low ? factor / (high - low) : 0;
    for_each_pixel(count, [&](unsigned i) { plane[i] = fminf(1, (plane[i] - low) * scale); });
}

// An unsharp mask.
extern "C" __global__ void sharpen(const unsigned char *__restrict__ in,
                                   const float *__restrict__ soft, float *__restrict__ out,
                                   int count, float amount)
{
    for_each_pixel(count, [&](unsigned i) {
        float value = to_unit(in[i]);
        out[i] = fminf(1, fmaxf(0, value + (value - soft[i]) * amount));
    });
}

__device__ inline float blend(float mask, float front, float back)
{
    return mask * front + (1 - mask) * back;
}

// `front` where the mask is 1, `back` where it is 0.
extern "C" __global__ void mix(const float *__restrict__ mask, const float *__restrict__ front,
                               const float *__restrict__ back, float *__restrict__ out, int count)
{
    for_each_pixel(count, [&](unsigned i) { out[i] = blend(mask[i], front[i], back[i]); });
}

// Mixes likewise, then looks the result up in a curve of 256 tones.
extern "C" __global__ void tone(const float *__restrict__ mask, const float *__restrict__ front,
                                const float *__restrict__ back,
                                const unsigned char *__restrict__ curve,
                                unsigned char *__restrict__ out, int count)
{
    for_each_pixel(count, [&](unsigned i) {
        out[i] = curve[(int)fminf(255, 256 * blend(mask[i], front[i], back[i]))];
    });
}
