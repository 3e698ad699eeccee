#include "daemon/compile/identity.h"

#include "daemon/compile/backend.h"
#include "daemon/compile/process.h"

bool identity_find(const struct compiler_options *options, struct digest *digest,
                   char **nvrtc_version)
{
    // The program's own bytes stand for its preludes, its backends and the format of its images.
    struct buffer identity = {0};
    buffer_append_string(&identity, GRD_VERSION);
    bool has_program = buffer_append_file(&identity, OWN_PROGRAM);
    backend_identify_host(options->host_compiler, &identity);
    *nvrtc_version = backend_identify_cuda(options->cuda_home, &identity);
    *digest = digest_of(NULL, identity.data, identity.size);
    buffer_fini(&identity);
    return has_program;
}
