// The shared buffer that a client keeps for large transfers of ordinary memory. A request leases a
// part of it, from before it is sent until its reply. Tasks can be held up for any time, by a
// kernel or by the client's own loan, so nobody may count on getting a lease: the socket always
// serves.
//
// The buffer counts towards the user's quota and the host's memory, which the program may need. So
// it is taken only where both are ample, and given back before the program's own would miss it.
#pragma once

#include "base/list.h"

#include <grd.h>

#define STAGING_SIZE (32 * MIB)
// Transfers go in pieces of this size, so that the device copies one while the client copies the
// next.
#define STAGING_PIECE_SIZE (2 * MIB)

enum staging_state {
    STAGING_OFF, // not wanted, or not to be had
    STAGING_UNMADE,
    STAGING_LOOKING, // whether there is room
    STAGING_AFFORDED,
    STAGING_ASKED,
    STAGING_GRANTED, // but not yet mapped
    STAGING_READY,
};

struct lease {
    struct list link;
    grd_id request; // FAILED_ID until that is sent
    size_t offset;
    size_t size;
    char *destination; // of a read: where the bytes go when it has succeeded
};

struct staging {
    enum staging_state state;
    uint64_t wanted_bytes; // by the transfers so far, while it is unmade
    grd_id id;
    char *ticket;
    char *data;
    struct list leases;     // by offset
    bool is_stalled;        // a wait for room was in vain, and no lease has ended since
    uint64_t held_bytes;    // by the program's own arrays and buffers
    uint64_t ceiling_bytes; // for those, beyond which the quota is near
    bool is_in_the_way;     // perhaps: something has not fitted since it was asked for
};

void staging_init(struct staging *staging);
void staging_fini(struct staging *staging);

// Comes before a large transfer's first request, since it may send one of its own. Says whether the
// transfer should try for leases.
bool staging_prepare(grd_client *client, size_t size_bytes, enum grd_mode mode);

// Comes before the request for an array or a buffer of this size, since it may send one of its own.
void staging_make_way(grd_client *client, uint64_t size_bytes);

// Gives a lease, or NULL. If there is no room it waits for a moment, unless that was in vain last
// time. It sends no request but those in the batch. The daemon may have been lost meanwhile.
struct lease *staging_lease(grd_client *client, size_t size_bytes);
// For a lease whose request was not sent. Takes NULL too.
void staging_return(struct lease *lease);

// Keeps the reads that are under way from writing to this memory.
void staging_forget(struct staging *staging, const char *data, size_t size_bytes);

// Ends the lease of a request, if it has one.
void staging_hear(struct staging *staging, grd_id request, bool has_succeeded);
