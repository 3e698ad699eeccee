#include "daemon/device/cuda/staging.h"

#include "base/allocate.h"
#include "base/extents.h"
#include "daemon/device/cuda/driver.h"

#include <stdlib.h>
#include <sys/mman.h>

#define REGION_SIZE (16 * MIB)
#define PIECE_ALIGNMENT 256

struct region {
    struct list link;
    char *bytes;
    struct extents extents;
};

void staging_init(struct staging *staging)
{
    *staging = (struct staging){0};
    list_init(&staging->regions);
}

void staging_trim(struct staging *staging, size_t keep_count)
{
    for (; staging->region_count > keep_count; staging->region_count--) {
        struct region *region = list_pop(&staging->regions, struct region, link);
        driver.cuMemHostUnregister(region->bytes);
        munmap(region->bytes, REGION_SIZE);
        extents_fini(&region->extents);
        free(region);
    }
}

// Registering memory, unlike allocating it pinned, is quick and waits for no kernel.
static struct region *region_add(struct staging *staging, struct error *error)
{
    char *bytes = mmap(NULL, REGION_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (bytes == MAP_FAILED) {
        error_set(error, ERROR_OUT_OF_MEMORY, "no host memory to stage a transfer in");
        return NULL;
    }
    // Starting a compiler must not copy it.
    madvise(bytes, REGION_SIZE, MADV_DONTFORK);
    if (!CUDA(error, cuMemHostRegister, bytes, REGION_SIZE, 0)) {
        munmap(bytes, REGION_SIZE);
        return NULL;
    }
    struct region *region = allocate(sizeof(*region));
    region->bytes = bytes;
    extents_init(&region->extents, REGION_SIZE);
    list_append(&staging->regions, &region->link);
    staging->region_count++;
    return region;
}

static bool region_take(struct region *region, uint64_t size, struct piece *piece)
{
    uint64_t offset = 0;
    if (!extents_take(&region->extents, round_up(size, PIECE_ALIGNMENT), &offset)) {
        return false;
    }
    *piece = (struct piece){region->bytes + offset, size, region};
    return true;
}

bool staging_take(struct staging *staging, uint64_t size, struct piece *piece, struct error *error)
{
    list_each(region, &staging->regions, struct region, link) {
        if (region_take(region, size, piece)) {
            return true;
        }
    }
    struct region *region = region_add(staging, error);
    return region && region_take(region, size, piece);
}

void staging_give(struct piece *piece)
{
    extents_give(&piece->region->extents, (uint64_t)(piece->bytes - piece->region->bytes),
                 round_up(piece->size, PIECE_ALIGNMENT));
    *piece = (struct piece){0};
}
