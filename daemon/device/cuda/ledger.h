// Host memory in which each stream counts the checkpoints that it has passed. Reading it costs no
// call to the driver, and unlike an event it still tells the truth after a fault, and after the
// end of this process image.
#pragma once

#include "daemon/device/cuda/driver.h"
#include "daemon/device/device.h"

#include <stdatomic.h>

struct ledger {
    int descriptor;
    _Atomic uint32_t *counts; // one for each stream; NULL unless it is open
    CUdeviceptr address;
};

bool ledger_init(struct ledger *ledger, struct error *error);
void ledger_fini(struct ledger *ledger);

// Has a stream set its count once all before that has ended.
bool ledger_write(const struct ledger *ledger, CUstream stream, size_t index, uint32_t count,
                  struct error *error);

static inline uint32_t ledger_read(const struct ledger *ledger, size_t index)
{
    return atomic_load_explicit(&ledger->counts[index], memory_order_acquire);
}
