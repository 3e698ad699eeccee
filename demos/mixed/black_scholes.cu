// The mean Black-Scholes price of call options over market scenarios. A half2 holds two options.
#include <grd/mixed.cuh>

constexpr int OPTIONS = 4; // of each thread
constexpr int MOST_SCENARIOS = 128;
// d1 and d2 are kept times this, which makes exp(-d^2 / 2) a plain power of two.
constexpr float D_SCALE = 0.84932180f;

// The factors of spot and volatility, with what the formula needs of them.
template <class T> struct alignas(16) scenario {
    T spot, log_spot, volatility, inverse_volatility;
};

// In units of its discounted strike, which keeps every value near 1.
template <class T> struct option {
    T spot, log_spot, half_deviation, inverse_deviation;
};

// The normal tail beyond |d|, over exp(-d^2 / 2): Abramowitz and Stegun, 26.2.17.
template <class T> __device__ T tail_ratio(T d)
{
    T t = grd::rcp(grd::fma(grd::abs(d), 0.2316419f / D_SCALE, 1));
    T sum = grd::fma(t, 0.53070271f, -0.72657601f);
    return t * grd::fma(grd::fma(grd::fma(sum, t, 0.71070687f), t, -0.14224837f), t, 0.12741480f);
}

template <class T> __device__ T call_price(const option<T> &option, const scenario<T> &scenario)
{
    T middle = (option.log_spot + scenario.log_spot) *
               (option.inverse_deviation * scenario.inverse_volatility);
    T d1 = grd::fma(option.half_deviation, scenario.volatility, middle);
    T d2 = grd::fma(-option.half_deviation, scenario.volatility, middle);
    // This is also the spot times exp(-d1^2 / 2).
    T bell = grd::exp2(-d2 * d2);
    T half_spot = 0.5f * option.spot * scenario.spot;
    T gain = grd::copysign(grd::fma(-bell, tail_ratio(d1), half_spot), d1);
    T cost = grd::copysign(grd::fma(-bell, tail_ratio(d2), 0.5f), d2);
    return (half_spot - 0.5f) + (gain - cost);
}

struct alignas(16) floats {
    float at[OPTIONS];
};

struct market {
    const float2 *shocks;
    int shock_count;
    float rate;
    float volatility;
};

template <class T>
__device__ floats price_options(floats spots, floats strikes, floats years, market market)
{
    __shared__ scenario<T> scenarios[MOST_SCENARIOS];
    for (int i = threadIdx.x; i < market.shock_count; i += blockDim.x) {
        float2 shock = market.shocks[i];
        scenarios[i] = {grd::splat<T>(shock.x), grd::splat<T>(logf(shock.x)),
                        grd::splat<T>(shock.y), grd::splat<T>(1 / shock.y)};
    }
    __syncthreads();

    float log_spots[OPTIONS], half_deviations[OPTIONS], inverse_deviations[OPTIONS];
    for (int i = 0; i < OPTIONS; i++) {
        strikes.at[i] *= expf(-market.rate * years.at[i]);
        spots.at[i] /= strikes.at[i];
        log_spots[i] = logf(spots.at[i]);
        float deviation = market.volatility * sqrtf(years.at[i]);
        inverse_deviations[i] = D_SCALE / deviation;
        half_deviations[i] = D_SCALE / 2 * deviation;
    }
    constexpr int PACKS = OPTIONS / grd::lanes<T>;
    option<T> options[PACKS];
    T sums[PACKS];
    for (int pack = 0, i = 0; pack < PACKS; pack++, i += grd::lanes<T>) {
        options[pack] = {grd::load<T>(spots.at + i), grd::load<T>(log_spots + i),
                         grd::load<T>(half_deviations + i), grd::load<T>(inverse_deviations + i)};
        sums[pack] = grd::splat<T>(0);
    }
#pragma unroll 4
    for (int i = 0; i < market.shock_count; i++) {
        for (int pack = 0; pack < PACKS; pack++) {
            sums[pack] += call_price(options[pack], scenarios[i]);
        }
    }
    floats prices;
    for (int i = 0; i < OPTIONS; i++) {
        float sum = grd::lane(sums[i / grd::lanes<T>], i % grd::lanes<T>);
        prices.at[i] = sum * strikes.at[i] / market.shock_count;
    }
    return prices;
}

// The grid has exactly one thread for every OPTIONS options.
__global__ void black_scholes(float share, floats *prices, const floats *spots,
                              const floats *strikes, const floats *years, const float2 *shocks,
                              int shock_count, float rate, float volatility)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    market market = {shocks, shock_count, rate, volatility};
    prices[i] = grd::is_approximate(share)
                    ? price_options<half2>(spots[i], strikes[i], years[i], market)
                    : price_options<float>(spots[i], strikes[i], years[i], market);
}
