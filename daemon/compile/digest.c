#include "daemon/compile/digest.h"

#include "base/allocate.h"

#include <openssl/evp.h>

struct digest digest_of(const struct digest *before, const void *data, size_t size)
{
    struct digest digest;
    EVP_MD_CTX *context = allocated(EVP_MD_CTX_new());
    // Only the first step allocates, and nothing else makes SHA-256 fail.
    while (!(EVP_DigestInit_ex(context, EVP_sha256(), NULL) &&
             EVP_DigestUpdate(context, before, before ? sizeof(*before) : 0) &&
             EVP_DigestUpdate(context, data, size) &&
             EVP_DigestFinal_ex(context, digest.bytes, NULL))) {
        allocate_make_room();
    }
    EVP_MD_CTX_free(context);
    return digest;
}
