// Cooperative groups up to the size of a block. A tile or a coalesced group is a set of lanes of
// one warp, ranked in lane order, so both come down to warp operations with that mask.
#pragma once

// Fails the build only if the template around it is used.
#define GRD_REFUSE_IF_USED(Type, feature) static_assert(sizeof(Type *) == 0, GRD_REFUSAL feature)

// clang-format off
namespace cooperative_groups
{

// Any group, for functions that take whichever they are given.
class thread_group
{
public:
    // A mask of 0 stands for the whole block.
    thread_group(unsigned grd_mask, unsigned grd_size, unsigned grd_rank)
        : grd_mask(grd_mask), grd_size(grd_size), grd_rank(grd_rank) {}

    void sync() const { grd_mask ? __syncwarp(grd_mask) : __syncthreads(); }
    unsigned size() const { return grd_size; }
    unsigned num_threads() const { return grd_size; }
    unsigned thread_rank() const { return grd_rank; }

    unsigned grd_mask, grd_size, grd_rank;
};

class thread_block : public thread_group
{
public:
    thread_block() : thread_group(0, size(), thread_rank()) {}

    static void sync() { __syncthreads(); }
    static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
    static unsigned num_threads() { return size(); }
    static unsigned thread_rank() { return grd_cpu::thread_rank(); }
    static dim3 group_index() { return {blockIdx.x, blockIdx.y, blockIdx.z}; }
    static dim3 thread_index() { return {threadIdx.x, threadIdx.y, threadIdx.z}; }
    static dim3 group_dim() { return {blockDim.x, blockDim.y, blockDim.z}; }
    static dim3 dim_threads() { return group_dim(); }
};

class grid_group
{
public:
    using grd_count = unsigned long long;

    template <class GrdType = void> void sync() const { GRD_REFUSE_IF_USED(GrdType, "grid sync"); }
    static bool is_valid() { return false; }
    static dim3 dim_blocks() { return {gridDim.x, gridDim.y, gridDim.z}; }
    static dim3 group_dim() { return dim_blocks(); }
    static dim3 block_index() { return thread_block::group_index(); }
    static grd_count num_blocks() { return grd_count(gridDim.x) * gridDim.y * gridDim.z; }
    static grd_count block_rank()
    { return (grd_count(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
    static grd_count size() { return num_blocks() * thread_block::size(); }
    static grd_count num_threads() { return size(); }
    static grd_count thread_rank()
    { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
};

class coalesced_group : public thread_group
{
public:
    coalesced_group(unsigned grd_lanes, unsigned grd_meta_rank = 0, unsigned grd_meta_size = 1)
        : thread_group(grd_lanes, __popc(grd_lanes),
                       __popc(grd_lanes & ((1U << grd_cpu::lane()) - 1))),
          grd_meta_rank(grd_meta_rank), grd_meta_size(grd_meta_size) {}

    unsigned meta_group_rank() const { return grd_meta_rank; }
    unsigned meta_group_size() const { return grd_meta_size; }

    template <class GrdType> GrdType shfl(GrdType grd_value, unsigned grd_from) const
    { return grd_cpu::shuffle(grd_mask, grd_value, grd_lane_of(grd_from % grd_size)); }
    template <class GrdType> GrdType shfl_up(GrdType grd_value, unsigned grd_step) const
    { return shfl(grd_value, grd_rank >= grd_step ? grd_rank - grd_step : grd_rank); }
    template <class GrdType> GrdType shfl_down(GrdType grd_value, unsigned grd_step) const
    { return shfl(grd_value, grd_step < grd_size - grd_rank ? grd_rank + grd_step : grd_rank); }

    int any(int grd_vote) const { return __any_sync(grd_mask, grd_vote); }
    int all(int grd_vote) const { return __all_sync(grd_mask, grd_vote); }
    unsigned ballot(int grd_vote) const
    { return __reduce_or_sync(grd_mask, unsigned(grd_vote != 0) << grd_rank); }
    template <class GrdType> unsigned match_any(GrdType grd_value) const
    { return grd_ranks_of(__match_any_sync(grd_mask, grd_value)); }
    template <class GrdType> unsigned match_all(GrdType grd_value, int &grd_are_equal) const
    { return grd_ranks_of(__match_all_sync(grd_mask, grd_value, &grd_are_equal)); }

    unsigned grd_meta_rank, grd_meta_size;

private:
    unsigned grd_lane_of(unsigned grd_member) const
    {
        unsigned grd_rest = grd_mask;
        for (; grd_member > 0; grd_member--) {
            grd_rest &= grd_rest - 1;
        }
        return __builtin_ctz(grd_rest);
    }

    unsigned grd_ranks_of(unsigned grd_lanes) const
    {
        unsigned grd_ranks = 0;
        for (unsigned grd_member = 0; grd_member < grd_size; grd_member++) {
            grd_ranks |= (grd_lanes >> grd_lane_of(grd_member) & 1) << grd_member;
        }
        return grd_ranks;
    }
};

// The members of `grd_parent` whose ranks lie in the same run of `grd_size` as the caller's.
inline coalesced_group tiled_partition(const thread_group &grd_parent, unsigned grd_size)
{
    if (grd_size == 0 || grd_size > GRD_WARP_SIZE || (grd_size & (grd_size - 1))) {
        grd_cpu::fault("a tile of %u threads: the size must be a power of two up to 32", grd_size);
    }
    unsigned grd_tile = grd_parent.grd_rank / grd_size;
    unsigned grd_lanes = ~0U >> (GRD_WARP_SIZE - grd_size) << (grd_cpu::lane() & -grd_size);
    // A parent that is not a plain run of lanes has to be walked.
    if (grd_parent.grd_mask && grd_parent.grd_mask != ~0U) {
        grd_lanes = 0;
        unsigned grd_member = 0;
        for (unsigned grd_rest = grd_parent.grd_mask; grd_rest; grd_rest &= grd_rest - 1) {
            grd_lanes |= grd_member++ / grd_size == grd_tile ? grd_rest & -grd_rest : 0;
        }
    }
    return {grd_lanes, grd_tile, (grd_parent.grd_size + grd_size - 1) / grd_size};
}

template <unsigned GrdSize, class GrdParent = void> class thread_block_tile;

template <unsigned GrdSize> class thread_block_tile<GrdSize, void> : public coalesced_group
{
    static_assert(GrdSize <= GRD_WARP_SIZE, GRD_REFUSAL "tiles of more than 32 threads");
    static_assert(GrdSize && !(GrdSize & (GrdSize - 1)), "a tile's size must be a power of two");

public:
    explicit thread_block_tile(const coalesced_group &grd_lanes) : coalesced_group(grd_lanes) {}

    static constexpr unsigned size() { return GrdSize; }
    static constexpr unsigned num_threads() { return GrdSize; }
    template <class GrdType> GrdType shfl_xor(GrdType grd_value, unsigned grd_flip) const
    { return __shfl_xor_sync(grd_mask, grd_value, grd_flip, GrdSize); }
};

template <unsigned GrdSize, class GrdParent>
class thread_block_tile : public thread_block_tile<GrdSize, void>
{
    using thread_block_tile<GrdSize, void>::thread_block_tile;
};

template <unsigned GrdSize, class GrdParent>
inline thread_block_tile<GrdSize, GrdParent> tiled_partition(const GrdParent &grd_parent)
{ return thread_block_tile<GrdSize, GrdParent>(tiled_partition(grd_parent, GrdSize)); }

template <class GrdLabel>
inline coalesced_group labeled_partition(const coalesced_group &grd_parent, GrdLabel grd_label)
{ return __match_any_sync(grd_parent.grd_mask, grd_label); }

inline coalesced_group binary_partition(const coalesced_group &grd_parent, bool grd_side)
{ return labeled_partition(grd_parent, grd_side); }

inline coalesced_group coalesced_threads(int grd_line = __builtin_LINE())
{ return __activemask(grd_line); }

inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }
inline thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }

template <class GrdGroup> inline void sync(const GrdGroup &grd_group) { grd_group.sync(); }
template <class GrdGroup> inline void synchronize(const GrdGroup &grd_group) { grd_group.sync(); }

} // namespace cooperative_groups
// clang-format on
