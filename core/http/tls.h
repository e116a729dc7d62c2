/* The server's side of mutual TLS. */
#ifndef PR_HTTP_TLS_H
#define PR_HTTP_TLS_H

#include <openssl/ssl.h>

#include "http/server.h"

struct pr_tls;

/* Reads the three files, and checks that they belong together. Borrows their paths. NULL on
 * failure. */
struct pr_tls *pr_tls_create(const struct pr_http_settings *settings, struct pr_error *err);
void pr_tls_destroy(struct pr_tls *tls); /* may be NULL */

/* For a new connection, which owns the result. Files that have changed are read again first; if
 * they are not valid, the old ones stay in use. */
SSL *pr_tls_session(struct pr_tls *tls);

#endif
