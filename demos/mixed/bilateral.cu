// A bilateral filter of 15 by 15 pixels on a grey image, whose edge is repeated. A half2 holds two
// pixels that lie ROWS apart, and the sums are of differences from the centre, which stay small.
#include <grd/mixed.cuh>

constexpr int RADIUS = 7;
constexpr float SPATIAL_SIGMA = 4;
constexpr int PIXELS = 4;                     // of each thread, side by side
constexpr int COLUMNS = 32, ROWS = 8;         // of a block's threads, which filter 2 * ROWS rows
constexpr int SPAN = PIXELS + 2 * RADIUS + 2; // what a thread reads of a row, in whole quartets
constexpr int TILE_WIDTH = (COLUMNS - 1) * PIXELS + SPAN;

// falloff(GAUSS * x * x) is exp(-x * x / 2).
constexpr float GAUSS = 0.72134752f;

template <class T> struct alignas(16) span {
    T at[SPAN];
};

struct image {
    const float *pixels;
    int width;
    int height;

    __device__ float at(int x, int y) const
    {
        return pixels[min(max(y, 0), height - 1) * width + min(max(x, 0), width - 1)];
    }
};

__device__ constexpr float spatial_exponent(int distance)
{
    return GAUSS * distance * distance / (SPATIAL_SIGMA * SPATIAL_SIGMA);
}

// Filters a thread's pixels in one row for each lane. Its window starts at `corner` in the tile.
template <class T>
__device__ void filter(float *out, image image, int x, int y, const T *corner, float scale)
{
    T centres[PIXELS];
    for (int own = 0; own < PIXELS; own++) {
        centres[own] = corner[RADIUS * TILE_WIDTH + RADIUS + own];
    }
    T shifts[PIXELS] = {}, weights[PIXELS] = {};
    for (int row = 0; row <= 2 * RADIUS; row++) {
        span<T> line = *reinterpret_cast<const span<T> *>(corner + row * TILE_WIDTH);
        float row_weight = grd::falloff(spatial_exponent(row - RADIUS));
#pragma unroll
        for (int own = 0; own < PIXELS; own++) {
            T shift = {}, weight = {};
#pragma unroll
            for (int column = 0; column <= 2 * RADIUS; column++) {
                T step = line.at[own + column] - centres[own];
                float spatial = spatial_exponent(column - RADIUS);
                // For half2 these two use different units of the GPU, which so work side by side.
                T tap = column % 2 ? grd::falloff(grd::fma(step, step, spatial))
                                   : grd::exp2(grd::fma(-step, step, -spatial));
                shift = grd::fma(tap, step, shift);
                weight += tap;
            }
            shifts[own] = grd::fma(shift, row_weight, shifts[own]);
            weights[own] = grd::fma(weight, row_weight, weights[own]);
        }
    }
    for (int lane = 0; lane < grd::lanes<T>; lane++, y += ROWS) {
        for (int own = 0; own < PIXELS; own++) {
            if (x + own < image.width && y < image.height) {
                float shift = grd::lane(shifts[own], lane) / grd::lane(weights[own], lane);
                out[y * image.width + x + own] = (grd::lane(centres[own], lane) + shift) / scale;
            }
        }
    }
}

template <class T> __device__ void filter_tile(float *out, image image, float range_sigma)
{
    constexpr int PASSES = 2 / grd::lanes<T>;
    constexpr int TILE_HEIGHT = PASSES * ROWS + 2 * RADIUS;
    __shared__ alignas(16) T tile[TILE_HEIGHT * TILE_WIDTH];
    int left = blockIdx.x * COLUMNS * PIXELS, top = blockIdx.y * 2 * ROWS;
    float scale = sqrtf(GAUSS) / range_sigma;
    for (int row = threadIdx.y; row < TILE_HEIGHT; row += ROWS) {
        for (int column = threadIdx.x; column < TILE_WIDTH; column += COLUMNS) {
            int x = left + column - RADIUS, y = top + row - RADIUS;
            tile[row * TILE_WIDTH + column] =
                grd::pack<T>(scale * image.at(x, y), scale * image.at(x, y + ROWS));
        }
    }
    __syncthreads();
    for (int row = threadIdx.y; row < PASSES * ROWS; row += ROWS) {
        int column = threadIdx.x * PIXELS;
        filter(out, image, left + column, top + row, tile + row * TILE_WIDTH + column, scale);
    }
}

__global__ void __launch_bounds__(COLUMNS *ROWS)
    bilateral(float share, float *out, const float *pixels, int width, int height, float sigma)
{
    if (grd::is_approximate(share)) {
        filter_tile<half2>(out, {pixels, width, height}, sigma);
    } else {
        filter_tile<float>(out, {pixels, width, height}, sigma);
    }
}
