/* Where the API server is and how to prove who we are, from a kubeconfig or from inside a pod. */
#ifndef PR_KUBE_ACCESS_H
#define PR_KUBE_ACCESS_H

#include <stdbool.h>

#include "base/error.h"

/* Text that is given in place, or kept in a file that may be replaced. Either may be NULL. */
struct pr_secret {
    char *file;
    char *text;
};

struct pr_exec_login {
    char **argv; /* NULL if there is no plugin; both arrays end in NULL */
    char **env;  /* with KUBERNETES_EXEC_INFO */
    char *api_version;
    char *install_hint; /* or NULL */
    bool interactive;   /* it gets our standard input */
};

/* Owns its strings. What is not set is NULL. */
struct pr_access {
    char *server; /* "https://host:port/prefix", with no password in it */
    char *host;   /* an IPv6 address has its brackets */
    char *port;   /* never NULL */
    char *prefix; /* of every path; may be "" */
    bool tls;
    bool insecure;
    bool uncompressed;
    char *tls_server_name;
    char *proxy_url;
    char *namespace_name;
    struct pr_secret authority, certificate, key, token;
    char *basic;          /* base64 of "user:password" */
    char **impersonation; /* header lines; ends in NULL */
    struct pr_exec_login exec;
};

/* Looks where kubectl looks. `kubeconfig` and `context` may be NULL. Free it also on failure. */
int pr_access_find(struct pr_access *access, const char *kubeconfig, const char *context,
                   struct pr_error *err);

/* `folder` holds the service account's files. */
int pr_access_in_cluster(struct pr_access *access, const char *folder, struct pr_error *err);
void pr_access_free(struct pr_access *access);

/* The proxy for libcurl, by proxy-url or the environment; "" for none. The caller frees it. */
char *pr_access_proxy(const struct pr_access *access);

/* Sets the first five fields. With no scheme in `url`, `tls` decides. */
int pr_access_set_server(struct pr_access *access, const char *url, bool tls, struct pr_error *err);

/* Reads the file again, if there is one, less outer white space. On failure the text is kept. */
int pr_secret_read(struct pr_secret *secret, struct pr_error *err);

/* Borrowed. NULL if the variable is unset or empty. */
const char *pr_getenv(const char *name);

/* Whether the text can stand in an HTTP header. */
bool pr_is_header_text(const char *text);

#endif
