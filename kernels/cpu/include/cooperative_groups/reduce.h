// Reductions and scans over a tile or a coalesced group.
#pragma once

#include <cooperative_groups.h>

namespace cooperative_groups
{

#define GRD_COMBINER(name, ...)                                \
    template <class GrdType> struct name {                     \
        GrdType operator()(GrdType grd_a, GrdType grd_b) const \
        {                                                      \
            return __VA_ARGS__;                                \
        }                                                      \
    };
GRD_COMBINER(plus, grd_a + grd_b)
GRD_COMBINER(less, grd_b < grd_a ? grd_b : grd_a)
GRD_COMBINER(greater, grd_a < grd_b ? grd_b : grd_a)
GRD_COMBINER(bit_and, (grd_a & grd_b))
GRD_COMBINER(bit_or, grd_a | grd_b)
GRD_COMBINER(bit_xor, grd_a ^ grd_b)

template <class GrdType, class GrdCombiner = plus<GrdType>>
inline GrdType inclusive_scan(const coalesced_group &grd_group, GrdType grd_value,
                              GrdCombiner grd_combine = {})
{
    for (unsigned grd_step = 1; grd_step < grd_group.size(); grd_step *= 2) {
        GrdType grd_earlier = grd_group.shfl_up(grd_value, grd_step);
        if (grd_group.thread_rank() >= grd_step) {
            grd_value = grd_combine(grd_earlier, grd_value);
        }
    }
    return grd_value;
}

template <class GrdType, class GrdCombiner = plus<GrdType>>
inline GrdType exclusive_scan(const coalesced_group &grd_group, GrdType grd_value,
                              GrdCombiner grd_combine = {})
{
    GrdType grd_earlier = grd_group.shfl_up(inclusive_scan(grd_group, grd_value, grd_combine), 1);
    return grd_group.thread_rank() ? grd_earlier : GrdType();
}

template <class GrdType, class GrdCombiner>
inline GrdType reduce(const coalesced_group &grd_group, GrdType grd_value, GrdCombiner grd_combine)
{
    return grd_group.shfl(inclusive_scan(grd_group, grd_value, grd_combine), grd_group.size() - 1);
}

} // namespace cooperative_groups
