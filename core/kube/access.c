#include "kube/access.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"

#define BLANKS " \t\r\n"

enum {
    SECRET_LIMIT = 4 << 20
};

bool pr_is_header_text(const char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < 0x20 || *text == 0x7f)
            return false;
    return true;
}

static int read_file(const char *path, struct pr_buffer *text, struct pr_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char bytes[4096];
    ssize_t got = 0;

    if (fd < 0)
        return pr_fail(err, "%s: %s", path, strerror(errno));
    while (text->length <= SECRET_LIMIT && (got = read(fd, bytes, sizeof(bytes))) > 0)
        pr_buffer_add(text, bytes, (size_t)got);
    if (got)
        (void)pr_fail(err, "%s: %s", path, got < 0 ? strerror(errno) : "larger than 4 MiB");
    (void)close(fd);
    return got ? -1 : 0;
}

int pr_secret_read(struct pr_secret *secret, struct pr_error *err)
{
    struct pr_buffer text = { 0 };

    if (!secret->file)
        return 0;
    int rc = read_file(secret->file, &text, err);
    const char *start = pr_buffer_text(&text);
    if (pr_starts_with(start, "\xef\xbb\xbf"))
        start += 3;
    start += strspn(start, BLANKS);
    size_t length = strlen(start);
    while (length && strchr(BLANKS, start[length - 1]))
        length--;
    if (rc == 0 && strlen(pr_buffer_text(&text)) < text.length)
        rc =
            pr_fail(err, "%s: the file has a NUL byte; save it as UTF-8, not UTF-16", secret->file);
    if (rc == 0 && !length)
        rc = pr_fail(err, "%s: the file is empty", secret->file);
    if (rc == 0) {
        free(secret->text);
        secret->text = pr_strndup(start, length);
    }
    pr_buffer_free(&text);
    return rc;
}

static char *url_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;

    if (curl_url_get(url, part, &text, CURLU_DEFAULT_PORT) != CURLUE_OK)
        return pr_strdup("");
    char *copy = pr_strdup(text);
    curl_free(text);
    return copy;
}

int pr_access_set_server(struct pr_access *access, const char *url, bool tls, struct pr_error *err)
{
    const char *assumed = tls ? "https://" : "http://";
    char *whole = pr_format("%s%s", strstr(url, "://") ? "" : assumed, url);
    CURLU *parsed = curl_url();

    if (!parsed)
        pr_out_of_memory();
    bool valid = curl_url_set(parsed, CURLUPART_URL, whole, 0) == CURLUE_OK;
    char *scheme = url_part(parsed, CURLUPART_SCHEME);
    access->tls = strcmp(scheme, "https") == 0;
    valid = valid && (access->tls || strcmp(scheme, "http") == 0);
    access->host = url_part(parsed, CURLUPART_HOST);
    access->port = url_part(parsed, CURLUPART_PORT);
    access->prefix = url_part(parsed, CURLUPART_PATH);
    for (size_t end = strlen(access->prefix); end && access->prefix[end - 1] == '/'; end--)
        access->prefix[end - 1] = '\0';
    access->server = pr_format("%s://%s:%s%s", scheme, access->host, access->port, access->prefix);
    curl_url_cleanup(parsed);
    free(scheme);
    free(whole);
    /* The URL is not quoted: it may hold a password. */
    return valid ? 0 : pr_fail(err, "server is not an http or https URL");
}

const char *pr_getenv(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

int pr_access_in_cluster(struct pr_access *access, const char *folder, struct pr_error *err)
{
    const char *host = pr_getenv("KUBERNETES_SERVICE_HOST");
    const char *port = pr_getenv("KUBERNETES_SERVICE_PORT");

    if (!host || !port)
        return pr_fail(err, "no cluster is configured: give --kubeconfig, set KUBECONFIG, write "
                            "~/.kube/config, or run in a pod");
    char *url = pr_format(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
    int rc = pr_access_set_server(access, url, true, err);
    free(url);
    if (rc != 0)
        return pr_fail_at(err, "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT");

    struct pr_secret namespace_name = { .file = pr_format("%s/namespace", folder) };
    access->namespace_name =
        pr_secret_read(&namespace_name, NULL) == 0 ? namespace_name.text : pr_strdup("default");
    free(namespace_name.file);
    access->token.file = pr_format("%s/token", folder);
    access->authority.file = pr_format("%s/ca.crt", folder);
    if (pr_secret_read(&access->token, err) != 0 || pr_secret_read(&access->authority, err) != 0)
        return pr_fail_at(err, "the pod's service account is not mounted");
    return 0;
}

static void free_list(char **list)
{
    for (char **item = list; item && *item; item++)
        free(*item);
    free(list);
}

void pr_access_free(struct pr_access *access)
{
    struct pr_secret *secrets[] = { &access->authority, &access->certificate, &access->key,
                                    &access->token };

    for (size_t i = 0; i < PR_COUNT(secrets); i++) {
        free(secrets[i]->file);
        free(secrets[i]->text);
    }
    free(access->server);
    free(access->host);
    free(access->port);
    free(access->prefix);
    free(access->tls_server_name);
    free(access->proxy_url);
    free(access->namespace_name);
    free(access->basic);
    free_list(access->impersonation);
    free_list(access->exec.argv);
    free_list(access->exec.env);
    free(access->exec.api_version);
    free(access->exec.install_hint);
    *access = (struct pr_access){ 0 };
}
