#include "http/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void set_v4(struct pr_address *address, in_port_t port)
{
    address->v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = port };
    address->length = sizeof address->v4;
}

static bool set_host(struct pr_address *address, char *host, in_port_t port)
{
    size_t length = strlen(host);

    *address = (struct pr_address){ .every_family = length == 0 };
    if (length && host[0] != '[') {
        set_v4(address, port);
        return inet_pton(AF_INET, strcmp(host, "localhost") == 0 ? "127.0.0.1" : host,
                         &address->v4.sin_addr) == 1;
    }
    address->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = port };
    address->length = sizeof address->v6;
    if (!length)
        return true;
    if (host[length - 1] != ']')
        return false;
    host[length - 1] = '\0';
    return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
}

int pr_address_parse(const char *text, struct pr_address *address, struct pr_error *err)
{
    const char *colon = strrchr(text, ':');

    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return pr_fail(err, "\"%s\" is not HOST:PORT, such as \"127.0.0.1:8085\"", text);

    unsigned long port = strtoul(colon + 1, NULL, 10);

    if (port > UINT16_MAX)
        return pr_fail(err, "the port of \"%s\" is above %d", text, UINT16_MAX);

    char *host = pr_strndup(text, (size_t)(colon - text));
    bool valid = set_host(address, host, htons((uint16_t)port));

    free(host);
    if (!valid)
        return pr_fail(err,
                       "the host of \"%s\" must be an IPv4 address, an IPv6 address in "
                       "brackets, localhost, or empty for every address",
                       text);
    return 0;
}

bool pr_address_is_loopback(const struct pr_address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static int listen_on(const struct pr_address *address)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    const int on = 1, off = 0;

    if (fd < 0)
        return -1;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
        (address->any.sa_family == AF_INET6 &&
         setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off) < 0) ||
        bind(fd, &address->any, address->length) < 0 || listen(fd, SOMAXCONN) < 0) {
        int cause = errno;

        (void)close(fd);
        errno = cause;
        return -1;
    }
    return fd;
}

int pr_address_listen(struct pr_address *address)
{
    int fd = listen_on(address);

    if (fd < 0 && address->every_family && errno == EAFNOSUPPORT) {
        set_v4(address, address->v6.sin6_port);
        fd = listen_on(address);
    }
    return fd;
}
