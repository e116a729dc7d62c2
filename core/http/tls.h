/* The server's side of mutual TLS. */
#ifndef PR_HTTP_TLS_H
#define PR_HTTP_TLS_H

#include <openssl/ssl.h>

#include "http/server.h"

/* Reads the three files. Free it with SSL_CTX_free(). NULL on failure. */
SSL_CTX *pr_tls_context(const struct pr_http_settings *settings, struct pr_error *err);

/* Whether they can be read and belong together. */
int pr_tls_check(const struct pr_http_settings *settings, struct pr_error *err);

#endif
