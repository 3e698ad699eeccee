#include "daemon/net/guard.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

bool guard_admits_host(const char *host, bool has_tls)
{
    struct authority authority;
    return authority_parse(&authority, host) && (has_tls || host_is_loopback(authority.host));
}

bool guard_admits_origin(const char *origin, const char *host, bool has_tls, const char *allowed)
{
    const char *scheme = has_tls ? "https://" : "http://";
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
