// The accelerations of bodies under each other's softened gravity. A half2 holds two of those that
// pull. Their pulls are summed in short runs, and the runs in float.
#include <grd/mixed.cuh>

constexpr int THREADS = 128;
constexpr int BODIES = 4; // of each thread
constexpr int TILE = 512;
constexpr int RUN = 64;

template <class T> struct alignas(16) body {
    T x, y, z, mass;
};

template <class T> struct triple {
    T x, y, z;
};

template <class T>
__device__ void add_pull(triple<T> &sum, const triple<T> &at, const body<T> &other, T softening)
{
    T x = other.x - at.x, y = other.y - at.y, z = other.z - at.z;
    T inverse = grd::rsqrt(grd::fma(x, x, grd::fma(y, y, grd::fma(z, z, softening))));
    T pull = (other.mass * inverse) * (inverse * inverse);
    sum = {grd::fma(x, pull, sum.x), grd::fma(y, pull, sum.y), grd::fma(z, pull, sum.z)};
}

template <class T>
__device__ void accelerate(float3 *out, const float4 *bodies, int count, float softening)
{
    __shared__ body<T> tile[TILE];
    int first = blockIdx.x * THREADS * BODIES + threadIdx.x;
    triple<T> places[BODIES];
    triple<float> totals[BODIES] = {};
    for (int own = 0; own < BODIES; own++) {
        float4 at = bodies[first + own * THREADS];
        places[own] = {grd::splat<T>(at.x), grd::splat<T>(at.y), grd::splat<T>(at.z)};
    }
    T square = grd::splat<T>(softening * softening);
    for (int start = 0; start < count; start += TILE * grd::lanes<T>) {
        __syncthreads();
        for (int i = threadIdx.x; i < TILE; i += THREADS) {
            float4 a = bodies[start + i], b = bodies[start + i + (grd::lanes<T> - 1) * TILE];
            tile[i] = {grd::pack<T>(a.x, b.x), grd::pack<T>(a.y, b.y), grd::pack<T>(a.z, b.z),
                       grd::pack<T>(a.w, b.w)};
        }
        __syncthreads();
        for (int run = 0; run < TILE; run += RUN) {
            triple<T> sums[BODIES] = {};
#pragma unroll 16
            for (int i = 0; i < RUN; i++) {
                body<T> other = tile[run + i];
                for (int own = 0; own < BODIES; own++) {
                    add_pull(sums[own], places[own], other, square);
                }
            }
            for (int own = 0; own < BODIES; own++) {
                totals[own].x += grd::sum(sums[own].x);
                totals[own].y += grd::sum(sums[own].y);
                totals[own].z += grd::sum(sums[own].z);
            }
        }
    }
    for (int own = 0; own < BODIES; own++) {
        out[first + own * THREADS] = make_float3(totals[own].x, totals[own].y, totals[own].z);
    }
}

// `count` is a multiple of two tiles, and the grid has exactly one thread for every BODIES bodies.
__global__ void __launch_bounds__(THREADS)
    nbody(float share, float3 *out, const float4 *bodies, int count, float softening)
{
    if (grd::is_approximate(share)) {
        accelerate<half2>(out, bodies, count, softening);
    } else {
        accelerate<float>(out, bodies, count, softening);
    }
}
