#include "clients/c/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

struct tls_trust {
    SSL_CTX *context;
    BIO_METHOD *method;
};

struct tls {
    SSL *session;
    int socket;
    int cause; // the errno with which the socket failed, or 0
    bool has_ended;
    bool needs_input;
};

// The first of OpenSSL's errors is the most exact. They belong to the thread, and must not be left
// for the program to find.
static const char *take_reason(void)
{
    unsigned long code = ERR_get_error();
    ERR_clear_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    return reason ? reason : "OpenSSL gave no reason";
}

// OpenSSL's own way to write to a socket raises SIGPIPE.
static int write_socket(BIO *channel, const char *data, size_t size, size_t *written)
{
    struct tls *tls = BIO_get_data(channel);
    BIO_clear_retry_flags(channel);
    ssize_t count = send(tls->socket, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    // A hang-up is left for reading to find, after the peer's last words.
    bool is_hang_up = count < 0 && (errno == EPIPE || errno == ECONNRESET);
    if (is_hang_up && !SSL_is_init_finished(tls->session)) {
        tls->has_ended = true;
    } else if (count < 0 && (is_hang_up || errno == EAGAIN || errno == EINTR)) {
        BIO_set_retry_write(channel);
    } else if (count < 0) {
        tls->cause = errno;
    }
    *written = count > 0 ? (size_t)count : 0;
    return count > 0;
}

static int read_socket(BIO *channel, char *data, size_t size, size_t *read)
{
    struct tls *tls = BIO_get_data(channel);
    BIO_clear_retry_flags(channel);
    ssize_t count = recv(tls->socket, data, size, MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno == ECONNRESET)) {
        tls->has_ended = true;
    } else if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
        BIO_set_retry_read(channel);
    } else if (count < 0) {
        tls->cause = errno;
    }
    *read = count > 0 ? (size_t)count : 0;
    return count > 0;
}

static long control_socket(BIO *channel, int command, long number, void *pointer)
{
    (void)channel;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static bool set_up_trust(struct tls_trust *trust, const char *ca_file, struct error *error)
{
    trust->context = SSL_CTX_new(TLS_client_method());
    trust->method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "grd");
    if (!trust->context || !trust->method ||
        !SSL_CTX_set_min_proto_version(trust->context, TLS1_2_VERSION) ||
        !BIO_meth_set_write_ex(trust->method, write_socket) ||
        !BIO_meth_set_read_ex(trust->method, read_socket) ||
        !BIO_meth_set_ctrl(trust->method, control_socket)) {
        return FAIL(error, ERROR_FAILED, "cannot set up TLS: %s", take_reason());
    }
    SSL_CTX_set_verify(trust->context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_mode(trust->context, SSL_MODE_ENABLE_PARTIAL_WRITE);
    SSL_CTX_set_options(trust->context, SSL_OP_NO_RENEGOTIATION);
    bool has_roots = ca_file ? SSL_CTX_load_verify_file(trust->context, ca_file)
                             : SSL_CTX_set_default_verify_paths(trust->context);
    return has_roots || FAIL(error, ERROR_FAILED, "cannot read the certificates in %s: %s",
                             ca_file ? ca_file : "the system's store", take_reason());
}

struct tls_trust *tls_trust_create(const char *ca_file, struct error *error)
{
    struct tls_trust *trust = calloc(1, sizeof(*trust));
    ERR_clear_error();
    if (!trust) {
        error_set(error, ERROR_FAILED, "no memory for TLS");
    } else if (!set_up_trust(trust, ca_file, error)) {
        tls_trust_destroy(trust);
        return NULL;
    }
    return trust;
}

void tls_trust_destroy(struct tls_trust *trust)
{
    if (trust) {
        SSL_CTX_free(trust->context);
        BIO_meth_free(trust->method);
        free(trust);
    }
}

// An address may not be sent as the server's name.
static bool expect_host(SSL *session, const char *host)
{
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host) ||
           (SSL_set1_host(session, host) && SSL_set_tlsext_host_name(session, host));
}

struct tls *tls_create(const struct tls_trust *trust, int socket, const char *host,
                       struct error *error)
{
    struct tls *tls = calloc(1, sizeof(*tls));
    if (!tls) {
        error_set(error, ERROR_FAILED, "no memory for TLS");
        return NULL;
    }
    ERR_clear_error();
    tls->socket = socket;
    tls->session = SSL_new(trust->context);
    BIO *channel = tls->session && expect_host(tls->session, host) ? BIO_new(trust->method) : NULL;
    if (!channel) {
        error_set(error, ERROR_FAILED, "cannot set up TLS for %s: %s", host, take_reason());
        tls_destroy(tls);
        return NULL;
    }
    BIO_set_data(channel, tls);
    BIO_set_init(channel, true);
    SSL_set_bio(tls->session, channel, channel);
    SSL_set_connect_state(tls->session);
    return tls;
}

void tls_destroy(struct tls *tls)
{
    if (tls) {
        SSL_free(tls->session);
        free(tls);
    }
}

// For a read or write that moved nothing: gives 0 if it may be tried again, and else -1.
static ssize_t explain_halt(struct tls *tls, struct error *error)
{
    int outcome = SSL_get_error(tls->session, 0);
    if (outcome == SSL_ERROR_WANT_READ || outcome == SSL_ERROR_WANT_WRITE) {
        return 0;
    }
    tls->has_ended |= outcome == SSL_ERROR_ZERO_RETURN;
    const char *reason = take_reason();
    long verdict = SSL_get_verify_result(tls->session);
    if (verdict != X509_V_OK) {
        bool is_misnamed =
            verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
        tls->has_ended = false;
        error_set(error, ERROR_FAILED, "cannot trust grd's certificate: %s; %s",
                  X509_verify_cert_error_string(verdict),
                  is_misnamed ? "connect to a host that it names"
                              : "if its authority is a private one, name that in GRD_CA_FILE");
    } else if (SSL_is_init_finished(tls->session) || tls->cause) {
        error_set(error, ERROR_FAILED, "lost the connection to grd: %s",
                  tls->cause ? strerror(tls->cause) : reason);
    } else {
        error_set(error, ERROR_FAILED, "TLS failed: %s; does grd listen at wss:// or at ws://?",
                  reason);
    }
    return -1;
}

ssize_t tls_read(struct tls *tls, void *data, size_t size, struct error *error)
{
    size_t count;
    ERR_clear_error();
    return SSL_read_ex(tls->session, data, size, &count) ? (ssize_t)count
                                                         : explain_halt(tls, error);
}

ssize_t tls_write(struct tls *tls, const void *data, size_t size, struct error *error)
{
    size_t count;
    ERR_clear_error();
    bool is_written = SSL_write_ex(tls->session, data, size, &count);
    tls->needs_input = !is_written && SSL_want_read(tls->session);
    return is_written ? (ssize_t)count : explain_halt(tls, error);
}

bool tls_has_ended(const struct tls *tls)
{
    return tls->has_ended;
}

bool tls_needs_input(const struct tls *tls)
{
    return tls->needs_input;
}

bool tls_has_input(const struct tls *tls)
{
    return SSL_pending(tls->session) > 0;
}
