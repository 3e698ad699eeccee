#include "daemon/net/tls.h"

#include "base/allocate.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

// For TLS 1.2: only what 1.3 has kept, forward secrecy and authenticated encryption.
#define CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"
// Without one, OpenSSL would ask at the terminal.
#define NO_PASSPHRASE ""

static bool fail_tls(const char *what, struct error *error)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    return FAIL(error, ERROR_BAD_REQUEST, "%s (%s)", what, reason ? reason : "no reason given");
}

static bool use_chain(SSL_CTX *context, BIO *text, struct error *error)
{
    size_t count = 0;
    for (X509 *next; (next = PEM_read_bio_X509(text, NULL, NULL, NO_PASSPHRASE)); count++) {
        bool is_taken =
            count ? SSL_CTX_add1_chain_cert(context, next) : SSL_CTX_use_certificate(context, next);
        X509_free(next);
        if (!is_taken) {
            return fail_tls("the certificate is refused", error);
        }
    }
    // That is how the end of the text shows.
    return (count && ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE) ||
           fail_tls("the certificate is not in PEM form", error);
}

static bool use_key(SSL_CTX *context, BIO *text, struct error *error)
{
    EVP_PKEY *key = PEM_read_bio_PrivateKey(text, NULL, NULL, NO_PASSPHRASE);
    if (!key) {
        return fail_tls("the key is not in PEM form, or has a passphrase", error);
    }
    bool fits = SSL_CTX_use_PrivateKey(context, key) && SSL_CTX_check_private_key(context);
    EVP_PKEY_free(key);
    return fits || FAIL(error, ERROR_BAD_REQUEST, "the key does not match the certificate");
}

bool tls_configure(SSL_CTX *context, const char *certificate, const char *key, struct error *error)
{
    // A host's own policy may ask for more.
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) {
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    }
    SSL_CTX_set_cipher_list(context, CIPHERS);
    // Connections last long, so sessions would only be memory that strangers can take.
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);

    BIO *certificate_text = allocated(BIO_new_mem_buf(certificate, -1));
    BIO *key_text = allocated(BIO_new_mem_buf(key, -1));
    bool is_good = use_chain(context, certificate_text, error) && use_key(context, key_text, error);
    BIO_free(certificate_text);
    BIO_free(key_text);
    // What is left in the queue would be taken for the failure of a later read or write.
    ERR_clear_error();
    return is_good;
}

bool tls_check(const char *certificate, const char *key, struct error *error)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    bool is_good = context ? tls_configure(context, certificate, key, error)
                           : fail_tls("OpenSSL did not start", error);
    SSL_CTX_free(context);
    return is_good;
}
