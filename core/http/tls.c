#include "http/tls.h"

#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/log.h"

struct pr_tls {
    struct pr_http_settings files;
    char *stamp;
    SSL_CTX *context;
};

static int fail(struct pr_error *err, const char *key, const char *path)
{
    unsigned long code = ERR_peek_error();
    const char *cause = ERR_GET_LIB(code) == ERR_LIB_SYS ? strerror(ERR_GET_REASON(code))
                                                         : ERR_reason_error_string(code);

    pr_fail(err, "%s: cannot use %s: %s", key, path, cause ? cause : "not valid PEM");
    ERR_clear_error();
    return -1;
}

/* Without this callback, OpenSSL would ask for a passphrase on the terminal. */
static int no_passphrase(PR_UNUSED char *buffer, PR_UNUSED int size, PR_UNUSED int writing,
                         PR_UNUSED void *context)
{
    return -1;
}

static int configure(SSL_CTX *context, const struct pr_http_settings *settings,
                     struct pr_error *err)
{
    SSL_CTX_set_default_passwd_cb(context, no_passphrase);
    if (SSL_CTX_use_certificate_chain_file(context, settings->tls_cert) != 1)
        return fail(err, "tls_cert", settings->tls_cert);
    if (SSL_CTX_use_PrivateKey_file(context, settings->tls_key, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return fail(err, "tls_key", settings->tls_key);
    if (SSL_CTX_load_verify_locations(context, settings->client_ca, NULL) != 1)
        return fail(err, "client_ca", settings->client_ca);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);

    /* No resumption: every connection shows a certificate that is valid now. */
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    if (SSL_CTX_set_num_tickets(context, 0) != 1 ||
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) != 1)
        return pr_fail(err, "this OpenSSL cannot serve TLS 1.2 or later");
    return 0;
}

static int load(struct pr_tls *tls, struct pr_error *err)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());

    if (!context)
        return pr_fail(err, "cannot start OpenSSL");
    if (configure(context, &tls->files, err) < 0) {
        SSL_CTX_free(context);
        return -1;
    }
    SSL_CTX_free(tls->context);
    tls->context = context;
    return 0;
}

/* Whether any file is not as it was at the last call. */
static bool files_changed(struct pr_tls *tls)
{
    const char *paths[] = { tls->files.tls_cert, tls->files.tls_key, tls->files.client_ca };
    struct pr_buffer stamp = { 0 };
    struct stat file;

    for (size_t i = 0; i < PR_COUNT(paths); i++)
        if (stat(paths[i], &file) == 0)
            pr_buffer_printf(&stamp, "%ju %jd %jd.%ld,", (uintmax_t)file.st_ino,
                             (intmax_t)file.st_size, (intmax_t)file.st_ctim.tv_sec,
                             file.st_ctim.tv_nsec);

    bool changed = !pr_same_text(tls->stamp, pr_buffer_text(&stamp));

    free(tls->stamp);
    tls->stamp = pr_buffer_take(&stamp);
    return changed;
}

struct pr_tls *pr_tls_create(const struct pr_http_settings *settings, struct pr_error *err)
{
    if (!settings->tls_cert || !settings->tls_key || !settings->client_ca) {
        pr_fail(err, "TLS needs tls_cert, tls_key and client_ca");
        return NULL;
    }

    struct pr_tls *tls = pr_alloc(sizeof *tls);

    tls->files = *settings;
    if (files_changed(tls) && load(tls, err) < 0) {
        pr_tls_destroy(tls);
        return NULL;
    }
    return tls;
}

void pr_tls_destroy(struct pr_tls *tls)
{
    if (!tls)
        return;
    SSL_CTX_free(tls->context);
    free(tls->stamp);
    free(tls);
}

SSL *pr_tls_session(struct pr_tls *tls)
{
    struct pr_error err;

    if (files_changed(tls) && load(tls, &err) < 0)
        pr_log(PR_WARNING, "%s; the certificates read earlier stay in use", err.text);

    SSL *session = SSL_new(tls->context);

    if (!session)
        pr_out_of_memory();
    return session;
}
