/* Bounds how many connections a server has and how long each may take. evhttp does neither: its
 * only timeout starts again with every byte. */
#ifndef PR_HTTP_CONNECTIONS_H
#define PR_HTTP_CONNECTIONS_H

#include <event2/listener.h>

#include "http/server.h"

struct pr_connections;

/* Borrows `listener`, and pauses it while there is no room. `limits` has no zeroes. */
struct pr_connections *pr_connections_create(struct evconnlistener *listener,
                                             const struct pr_http_limits *limits);

/* Call it after evhttp_free(). */
void pr_connections_destroy(struct pr_connections *all);

/* The stream of a new connection, about to be handed to evhttp. */
void pr_connections_add(struct pr_connections *all, struct bufferevent *stream);

/* A request has come whole; its reply is about to be sent. The client's clock stops between. */
void pr_connections_handling(struct pr_connections *all, struct evhttp_request *request);
void pr_connections_replying(struct pr_connections *all, struct evhttp_request *request);

#endif
