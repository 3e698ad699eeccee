// The assignment step of k-means. The nearest centre c of a point p has the least |c|^2 / 2 - p.c,
// which costs one multiply-add for each dimension. A half2 holds two centres.
#include <grd/mixed.cuh>

constexpr int THREADS = 256;
constexpr int POINTS = 4; // of each thread
constexpr int DIMENSIONS = 16;
constexpr int CENTRES = 256;

template <class T> struct alignas(16) point {
    T at[DIMENSIONS];
};

template <class T> struct alignas(16) centre {
    T at[DIMENSIONS];
    T half_square;
    T number;
};

template <class T> __device__ centre<T> centre_of(const point<float> *centres, int first)
{
    int second = first + grd::lanes<T> - 1;
    point<float> low = centres[first], high = centres[second];
    centre<T> packed;
    float2 squares = {};
    for (int d = 0; d < DIMENSIONS; d++) {
        float a = low.at[d], b = high.at[d];
        packed.at[d] = grd::pack<T>(-a, -b);
        squares = {fmaf(a, a, squares.x), fmaf(b, b, squares.y)};
    }
    packed.half_square = grd::pack<T>(squares.x / 2, squares.y / 2);
    packed.number = grd::pack<T>(first, second);
    return packed;
}

template <class T>
__device__ void assign(int *labels, const point<float> *points, const point<float> *centres)
{
    constexpr int PACKS = CENTRES / grd::lanes<T>;
    __shared__ centre<T> table[PACKS];
    for (int i = threadIdx.x; i < PACKS; i += THREADS) {
        table[i] = centre_of<T>(centres, i * grd::lanes<T>);
    }
    int first = blockIdx.x * THREADS * POINTS + threadIdx.x;
    point<T> mine[POINTS];
    T least[POINTS], nearest[POINTS] = {};
    for (int own = 0; own < POINTS; own++) {
        point<float> given = points[first + own * THREADS];
        for (int d = 0; d < DIMENSIONS; d++) {
            mine[own].at[d] = grd::splat<T>(given.at[d]);
        }
        least[own] = grd::splat<T>(65504);
    }
    __syncthreads();

#pragma unroll 4
    for (int i = 0; i < PACKS; i++) {
        centre<T> centre = table[i];
        for (int own = 0; own < POINTS; own++) {
            T score = centre.half_square;
            for (int d = 0; d < DIMENSIONS; d++) {
                score = grd::fma(mine[own].at[d], centre.at[d], score);
            }
            nearest[own] = grd::if_less(score, least[own], centre.number, nearest[own]);
            least[own] = grd::min(score, least[own]);
        }
    }
    for (int own = 0; own < POINTS; own++) {
        int better = grd::lane(least[own], 1) < grd::lane(least[own], 0);
        labels[first + own * THREADS] = int(grd::lane(nearest[own], better));
    }
}

// The grid has exactly one thread for every POINTS points.
__global__ void __launch_bounds__(THREADS)
    kmeans(float share, int *labels, const point<float> *points, const point<float> *centres)
{
    if (grd::is_approximate(share)) {
        assign<half2>(labels, points, centres);
    } else {
        assign<float>(labels, points, centres);
    }
}
