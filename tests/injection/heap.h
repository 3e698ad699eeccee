// Stands between the whole process, libraries included, and malloc(), calloc() and realloc().
#pragma once

#include "base/common.h"

struct heap_failures {
    uint64_t first;       // counted from 1; 0 for none
    uint64_t count;       // in a row
    bool starves_reserve; // from the first on, until heap_relent()
};

// Counts allocations from now on, and fails these.
void heap_begin(struct heap_failures failures);
void heap_relent(void);
// Says how many allocations there were.
uint64_t heap_end(void);

// What is allocated now. Only AddressSanitizer can tell, so without that it is 0.
size_t heap_used_bytes(void);
