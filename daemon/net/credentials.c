#include "daemon/net/credentials.h"

#include "base/allocate.h"
#include "base/text.h"
#include "daemon/net/listener.h"
#include "daemon/net/tls.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define WHITE_SPACE " \t\r\n"
#define MAX_FILE_SIZE MIB
#define MAX_TOKEN_SIZE 4096 // as in `hello`

static bool fail_file(const char *key, const char *path, struct error *error)
{
    return FAIL(error, ERROR_FAILED, "cannot use %s %s: %s", key, path, strerror(errno));
}

// A pipe would block the daemon, and a device might never end.
static bool read_file(const char *key, const char *path, struct buffer *text, struct stat *status,
                      struct error *error)
{
    if (stat(path, status) != 0) {
        return fail_file(key, path, error);
    }
    if (!S_ISREG(status->st_mode) || (uint64_t)status->st_size > MAX_FILE_SIZE) {
        return FAIL(error, ERROR_FAILED, "%s %s is no small, regular file", key, path);
    }
    return buffer_append_file(text, path) || fail_file(key, path, error);
}

static void warn_if_public(const char *key, const char *path, const struct stat *status)
{
    if (status->st_mode & S_IROTH) {
        log_warning(LOG_NET, "every user can read %s %s", key, path);
    }
}

static bool token_create(const char *path)
{
    unsigned char secret[24];
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0) {
        return errno == EEXIST;
    }
    bool is_written = RAND_bytes(secret, sizeof(secret)) == 1;
    for (size_t i = 0; is_written && i < sizeof(secret); i++) {
        is_written =
            dprintf(descriptor, "%02x%s", secret[i], i + 1 < sizeof(secret) ? "" : "\n") > 0;
    }
    close(descriptor);
    return is_written;
}

static char *token_parse(struct buffer *file)
{
    const char *text = buffer_string(file);
    bool has_nul = strlen(text) != file->size;
    text = text_skip_mark(text);
    text += strspn(text, WHITE_SPACE);
    size_t size = strcspn(text, WHITE_SPACE);
    bool has_more = text[size + strspn(text + size, WHITE_SPACE)];
    return has_nul || has_more || size == 0 || size > MAX_TOKEN_SIZE
               ? NULL
               : allocated(strndup(text, size));
}

char *token_load(const char *key, const char *path, struct error *error)
{
    struct buffer file = {0};
    struct stat status = {0};
    char *token = NULL;
    bool is_read = (token_create(path) || fail_file(key, path, error)) &&
                   read_file(key, path, &file, &status, error);
    if (is_read && status.st_uid != geteuid() && status.st_uid != 0) {
        error_set(error, ERROR_FAILED, "%s %s belongs to another user", key, path);
    } else if (is_read && !(token = token_parse(&file))) {
        error_set(error, ERROR_BAD_REQUEST, "%s %s must hold one word of up to %d bytes, in UTF-8",
                  key, path, MAX_TOKEN_SIZE);
    } else if (is_read) {
        warn_if_public(key, path, &status);
    }
    buffer_fini(&file);
    return token;
}

// Unless `may_create`, a missing file gives no token, and is no error if it could be made.
static bool take_token(char **token, const char *key, const char *path, bool may_create,
                       struct error *error)
{
    if (may_create || access(path, F_OK) == 0) {
        *token = token_load(key, path, error);
        return *token;
    }
    char *copy = allocate_string(path);
    bool could_create = access(dirname(copy), W_OK | X_OK) == 0 || fail_file(key, path, error);
    free(copy);
    return could_create;
}

static bool take_tokens(struct credentials *credentials, const struct settings *settings,
                        bool may_create, struct error *error)
{
    if (!take_token(&credentials->token, "token_file", settings->token_file, may_create, error) ||
        (settings->admin_token_file[0] &&
         !take_token(&credentials->admin_token, "admin_token_file", settings->admin_token_file,
                     may_create, error))) {
        return false;
    }
    bool are_same = strcmp(settings->token_file, settings->admin_token_file) == 0 ||
                    (credentials->token && credentials->admin_token &&
                     strcmp(credentials->token, credentials->admin_token) == 0);
    return !are_same || FAIL(error, ERROR_BAD_REQUEST,
                             "admin_token_file must hold another token than token_file");
}

static bool take_pem(char **pem, const char *key, const char *path, struct stat *status,
                     struct error *error)
{
    struct buffer file = {0};
    if (read_file(key, path, &file, status, error)) {
        *pem = allocate_string(text_skip_mark(buffer_string(&file)));
    }
    buffer_fini(&file);
    return *pem;
}

static bool take_tls(struct credentials *credentials, const struct settings *settings,
                     struct error *error)
{
    if (!settings->tls_certificate[0] != !settings->tls_key[0]) {
        return FAIL(error, ERROR_BAD_REQUEST, "give both tls_certificate and tls_key, or neither");
    }
    if (!settings_have_tls(settings)) {
        return true;
    }
    struct stat status = {0};
    if (!take_pem(&credentials->certificate, "tls_certificate", settings->tls_certificate, &status,
                  error) ||
        !take_pem(&credentials->key, "tls_key", settings->tls_key, &status, error)) {
        return false;
    }
    if (!tls_check(credentials->certificate, credentials->key, error)) {
        return FAIL_AT(error,
                       "cannot use tls_certificate %s with tls_key %s: ", settings->tls_certificate,
                       settings->tls_key);
    }
    warn_if_public("tls_key", settings->tls_key, &status);
    return true;
}

bool credentials_load(struct credentials *credentials, const struct settings *settings,
                      bool has_tcp, struct error *error)
{
    *credentials = (struct credentials){0};
    bool is_loaded = take_tls(credentials, settings, error) &&
                     (!has_tcp || take_tokens(credentials, settings, true, error));
    if (!is_loaded) {
        credentials_fini(credentials);
    }
    return is_loaded;
}

bool credentials_check_upgrade(const struct settings *settings, const char *address,
                               struct error *error)
{
    if (address[0] && address_has_tls(address) != settings_have_tls(settings)) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "only a fresh start can turn TLS on or off (tls_certificate), since clients "
                    "resume at %s",
                    address);
    }
    struct credentials credentials = {0};
    bool is_good = take_tls(&credentials, settings, error) &&
                   (!address[0] || take_tokens(&credentials, settings, false, error));
    credentials_fini(&credentials);
    return is_good;
}

void credentials_fini(struct credentials *credentials)
{
    free(credentials->token);
    free(credentials->admin_token);
    free(credentials->certificate);
    free(credentials->key);
    *credentials = (struct credentials){0};
}
