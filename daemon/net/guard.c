#include "daemon/net/guard.h"

#include "base/allocate.h"
#include "base/text.h"
#include "daemon/log.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define WHITE_SPACE " \t\r\n"

bool authority_parse(struct authority *authority, const char *text)
{
    bool has_brackets = text[0] == '[';
    const char *host = text + has_brackets;
    size_t size = strcspn(host, has_brackets ? "]" : ":");
    if (size == 0 || size >= sizeof(authority->host) || (has_brackets && !host[size])) {
        return false;
    }
    const char *rest = host + size + has_brackets;
    const char *port = rest + (rest[0] == ':');
    size_t digits = strspn(port, "0123456789");
    if ((rest[0] && rest[0] != ':') || port[digits] || digits >= sizeof(authority->port) ||
        strtol(port, NULL, 10) > UINT16_MAX) {
        return false;
    }
    snprintf(authority->host, sizeof(authority->host), "%.*s", (int)size, host);
    memcpy(authority->port, port, digits + 1);
    return true;
}

bool host_is_loopback(const char *host)
{
    struct in_addr four;
    struct in6_addr six;
    return strcasecmp(host, "localhost") == 0 ||
           (inet_pton(AF_INET, host, &four) == 1 && ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET) ||
           (inet_pton(AF_INET6, host, &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six));
}

bool guard_admits_host(const char *host)
{
    struct authority authority;
    return authority_parse(&authority, host) && host_is_loopback(authority.host);
}

bool guard_admits_origin(const char *origin, const char *host, const char *allowed)
{
    static const char scheme[] = "http://";
    if (!origin[0] || (strncasecmp(origin, scheme, strlen(scheme)) == 0 &&
                       strcasecmp(origin + strlen(scheme), host) == 0)) {
        return true;
    }
    for (size_t size; *(allowed += strspn(allowed, ", ")); allowed += size) {
        size = strcspn(allowed, ", ");
        // People copy an address with its final slash, which an origin never has.
        size_t length = size - (allowed[size - 1] == '/');
        if (strlen(origin) == length && strncasecmp(origin, allowed, length) == 0) {
            return true;
        }
    }
    return false;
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

static char *token_parse(struct buffer *file, const char *path, struct error *error)
{
    const char *text = buffer_string(file);
    bool has_nul = strlen(text) != file->size;
    text = text_skip_mark(text);
    text += strspn(text, WHITE_SPACE);
    size_t size = strcspn(text, WHITE_SPACE);
    if (has_nul || size == 0 || text[size + strspn(text + size, WHITE_SPACE)]) {
        error_set(error, ERROR_BAD_REQUEST, "token_file %s must hold one word, in UTF-8", path);
        return NULL;
    }
    return allocated(strndup(text, size));
}

char *token_load(const char *path, struct error *error)
{
    struct buffer file = {0};
    struct stat status;
    char *token = NULL;
    if (!token_create(path) || stat(path, &status) != 0 || !buffer_append_file(&file, path)) {
        error_set(error, ERROR_FAILED, "cannot use token_file %s: %s", path, strerror(errno));
    } else if (status.st_uid != geteuid() && status.st_uid != 0) {
        error_set(error, ERROR_FAILED, "token_file %s belongs to another user", path);
    } else {
        token = token_parse(&file, path, error);
        if (status.st_mode & S_IROTH) {
            log_warning(LOG_NET, "every user can read token_file %s", path);
        }
    }
    buffer_fini(&file);
    return token;
}
