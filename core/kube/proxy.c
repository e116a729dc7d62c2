/* Which proxy kubectl would use. libcurl's own reading of the variables differs: it takes
 * ALL_PROXY, prefers lower case, knows no ports, and matches against tls-server-name. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/buffer.h"
#include "kube/access.h"

static const char *variable(const char *upper, const char *lower)
{
    const char *value = pr_getenv(upper) ? pr_getenv(upper) : pr_getenv(lower);

    return value ? value : "";
}

/* `block` is an address, or one with a prefix length. */
static bool is_in_block(const char *host, const char *block)
{
    int family = strchr(host, ':') ? AF_INET6 : AF_INET;
    char *start = pr_strndup(block, strcspn(block, "/"));
    unsigned long size = family == AF_INET6 ? 128 : 32;
    unsigned long bits = strchr(block, '/') ? strtoul(strchr(block, '/') + 1, NULL, 10) : size;
    unsigned char a[16], b[16];
    bool inside =
        bits <= size && inet_pton(family, host, a) == 1 && inet_pton(family, start, b) == 1;

    for (unsigned long i = 0; inside && i < bits; i++)
        inside = !((a[i / 8] ^ b[i / 8]) & 0x80 >> i % 8);
    free(start);
    return inside;
}

/* "a.b" covers that name and those below it; ".a.b" and "*.a.b" only those below. */
static bool covers(char *entry, const char *host, const char *port)
{
    char *colon = strrchr(entry, ':');

    if (colon && (colon == strchr(entry, ':') || colon[-1] == ']')) {
        if (strcmp(colon + 1, port) != 0)
            return false;
        *colon = '\0';
    }
    entry += *entry == '[' || pr_starts_with(entry, "*.");
    entry[strcspn(entry, "]")] = '\0';
    if (!*entry || strlen(entry) > strlen(host))
        return is_in_block(host, entry);
    const char *tail = host + strlen(host) - strlen(entry);

    return strcmp(entry, "*") == 0 || is_in_block(host, entry) ||
           (strcasecmp(tail, entry) == 0 && (tail == host || *entry == '.' || tail[-1] == '.'));
}

static bool is_exempt(const struct pr_access *access)
{
    char *list = pr_format("127.0.0.0/8,::1,%s", variable("NO_PROXY", "no_proxy")), *rest = list;
    const char *start = access->host + (*access->host == '[');
    char *host = pr_strndup(start, strcspn(start, "]"));
    bool exempt = strcmp(host, "localhost") == 0;

    while (rest && !exempt)
        exempt = covers(strsep(&rest, ", \t"), host, access->port);
    free(host);
    free(list);
    return exempt;
}

char *pr_access_proxy(const struct pr_access *access)
{
    const char *url = access->proxy_url   ? access->proxy_url
                      : is_exempt(access) ? ""
                      : access->tls       ? variable("HTTPS_PROXY", "https_proxy")
                                          : variable("HTTP_PROXY", "http_proxy");

    /* With kubectl, a SOCKS proxy resolves the name. */
    return pr_starts_with(url, "socks5:") ? pr_format("socks5h%s", strchr(url, ':'))
                                          : pr_strdup(url);
}
