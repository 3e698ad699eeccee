// `signal` and `wait`. A beacon is an array's version, which all its handles share, and those who
// wait for it to rise. They wait only while it has a keeper, which is a reason to expect a signal:
// its maker's handle, a published name, or a signal on its way.
#pragma once

#include "daemon/api/work.h"

struct beacon {
    unsigned references;
    unsigned keepers;
    uint64_t version;
    struct list waiters;
    uint64_t least_after; // no waiter has less; 0 if that is not known
    struct user *payer;   // for an exportable array's descriptor, while any handle lasts
};

// With one reference and one keeper.
struct beacon *beacon_create(void);
struct beacon *beacon_retain(struct beacon *beacon);
void beacon_release(struct beacon *beacon);

void beacon_charge(struct beacon *beacon, struct user *payer);

// A keeper must also hold a reference.
void beacon_add_keeper(struct beacon *beacon);
void beacon_drop_keeper(struct beacon *beacon);

void signal_attach(struct work *work, struct beacon *beacon);
// Sends the final reply if the signal has succeeded.
void signal_finish(struct work *work);
