#include "daemon/device/cuda/ledger.h"

#include "base/memfd.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

// Whole pages of any size.
#define LEDGER_SIZE (64 * KIB)

bool ledger_init(struct ledger *ledger, struct error *error)
{
    int descriptor = memfd_create_sealed("grd-ledger", LEDGER_SIZE);
    void *counts =
        mmap(NULL, LEDGER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, descriptor, 0);
    if (counts == MAP_FAILED) {
        error_set(error, ERROR_OUT_OF_MEMORY, "no host memory for the GPU: %s", strerror(errno));
        close(descriptor);
        return false;
    }
    *ledger = (struct ledger){.descriptor = descriptor, .counts = counts};
    madvise(counts, LEDGER_SIZE, MADV_DONTFORK);
    return CUDA(error, cuMemHostRegister, counts, LEDGER_SIZE, CU_MEMHOSTREGISTER_DEVICEMAP) &&
           CUDA(error, cuMemHostGetDevicePointer, &ledger->address, counts, 0);
}

void ledger_fini(struct ledger *ledger)
{
    if (ledger->counts) {
        driver.cuMemHostUnregister((void *)ledger->counts);
        munmap((void *)ledger->counts, LEDGER_SIZE);
        close(ledger->descriptor);
    }
}

bool ledger_write(const struct ledger *ledger, CUstream stream, size_t index, uint32_t count,
                  struct error *error)
{
    return CUDA(error, cuStreamWriteValue32, stream, ledger->address + index * sizeof(count), count,
                CU_STREAM_WRITE_VALUE_DEFAULT);
}
