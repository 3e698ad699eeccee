#include "daemon/api/request.h"

#define SOON(name)                                                        \
    bool serve_##name(struct request *request, struct error *error)       \
    {                                                                     \
        (void)request;                                                    \
        return FAIL(error, ERROR_UNSUPPORTED, #name " is not built yet"); \
    }
SOON(preload)
SOON(pin)
SOON(arrays)
SOON(stats)
SOON(limit)
SOON(kick)
