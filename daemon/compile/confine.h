// What the child gives up before it looks at a client's code. It holds for all that the child
// starts, and cannot be undone.
#pragma once

#include "daemon/compile/paths.h"
#include "protocol/error.h"

#define COMPILE_MAX_FILE_SIZE (256 * MIB)
#define COMPILE_MAX_IMAGE_SIZE (128 * MIB)

// This sanitizer takes its heap from address space that it has reserved at start, out of
// RLIMIT_AS's sight. It is asked to bound the heap itself.
#if defined(__SANITIZE_ADDRESS__)
#define HAS_ADDRESS_SANITIZER true
#elif defined(__has_feature)
#define HAS_ADDRESS_SANITIZER __has_feature(address_sanitizer)
#else
#define HAS_ADDRESS_SANITIZER false
#endif

struct confinement {
    const char *workspace; // the only place to write
    struct paths readable; // files and folders, to read and to run; missing ones are passed over
    struct paths hidden;   // unreadable even inside a readable folder
    uint64_t memory_bytes; // beyond what is mapped already; 0 for no bound
    uint64_t timeout_ms;   // 0 for no bound
};

// Whether this kernel has Landlock. Without it a compiler can read whatever the daemon can.
bool compiler_can_confine(void);

// Leaves out what the kernel lacks, but fails if something that it offers does not work. The
// process has one thread.
bool confine(const struct confinement *confinement, struct error *error);
