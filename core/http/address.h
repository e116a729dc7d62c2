/* An address to listen on. Names are not looked up, since that could block. */
#ifndef PR_HTTP_ADDRESS_H
#define PR_HTTP_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>

#include "base/error.h"

struct pr_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
    socklen_t length;
    bool every_family; /* no host was given: IPv6 and IPv4, or IPv4 where there is no IPv6 */
};

/* "IPV4:PORT", "[IPV6]:PORT", "localhost:PORT" or ":PORT". */
int pr_address_parse(const char *text, struct pr_address *address, struct pr_error *err);
bool pr_address_is_loopback(const struct pr_address *address);

/* A listening, non-blocking socket, or -1 with errno set. */
int pr_address_listen(struct pr_address *address);

#endif
