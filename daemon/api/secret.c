#include "daemon/api/secret.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

struct secret secret_make(void)
{
    uint64_t words[2];
    if (getentropy(words, sizeof(words)) != 0) {
        abort();
    }
    struct secret secret;
    snprintf(secret.text, sizeof(secret.text), "%016jx%016jx", words[0], words[1]);
    return secret;
}

struct secret secret_of(const char *text)
{
    struct secret secret;
    snprintf(secret.text, sizeof(secret.text), "%s", text);
    return secret;
}

bool secret_matches(const char *secret, const char *given)
{
    // Digests are all of one length, so the time does not give the secret's away.
    unsigned char digests[2][SHA256_DIGEST_LENGTH];
    return SHA256((const unsigned char *)secret, strlen(secret), digests[0]) &&
           SHA256((const unsigned char *)given, strlen(given), digests[1]) &&
           CRYPTO_memcmp(digests[0], digests[1], sizeof(digests[0])) == 0;
}

uint64_t secret_key(const char *text)
{
    unsigned char digest[SHA256_DIGEST_LENGTH] = {0};
    uint64_t key = 0;
    SHA256((const unsigned char *)text, strlen(text), digest);
    memcpy(&key, digest, sizeof(key));
    return key;
}
