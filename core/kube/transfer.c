/* One exchange as a libcurl transfer: its options, and what it receives. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "kube/exchange.h"
#include "os/clock.h"

enum {
    REPLY_LIMIT = 64 << 20,
    ERROR_BODY_LIMIT = 64 << 10,
    CONNECT_SECONDS = 10,
    /* The server closes idle connections after 90 s; a write must not race with that. */
    IDLE_SECONDS = 60,
    KEEP_ALIVE_SECONDS = 30,
    LONGEST_RETRY_SECONDS = 60,
    /* libcurl keeps these for as long as the exchange lasts. The last is the least it takes. */
    REPLY_BUFFER = 4 << 10,
    STREAM_BUFFER = 16 << 10,
    UPLOAD_BUFFER = 16 << 10,
};

#define SET(option, value) (curl_easy_setopt(easy, CURLOPT_##option, value) == CURLE_OK)

static bool succeeded(const struct pr_exchange *exchange)
{
    return exchange->status >= 200 && exchange->status < 300;
}

/* libcurl calls this just before it sends, and again if it wants to send once more because a
 * reused connection died. The first copy may have been applied, so only a read may go twice. */
static int on_connected(void *context, char *server PR_UNUSED, char *local PR_UNUSED,
                        int server_port PR_UNUSED, int local_port)
{
    struct pr_exchange *exchange = context;

    if (exchange->sent && strcmp(exchange->method, "GET") != 0)
        pr_exchange_end(exchange, "the connection was lost before the reply came");
    else if (exchange->request.not_after && pr_clock_steady() > exchange->request.not_after)
        pr_exchange_end(exchange, "it was too late to send");
    if (exchange->ended)
        return CURL_PREREQFUNC_ABORT;
    exchange->sent = true;
    exchange->port = local_port;
    return CURL_PREREQFUNC_OK;
}

static void end_of_headers(struct pr_exchange *exchange)
{
    long status = 0;

    if (curl_easy_getinfo(exchange->easy, CURLINFO_RESPONSE_CODE, &status) != CURLE_OK)
        return;
    exchange->status = (int)status;
    if (!succeeded(exchange) || exchange->opened)
        return;
    exchange->opened = true;
    if (exchange->request.stream_time)
        pr_timer_after(exchange->timer, exchange->request.stream_time);
    if (exchange->request.opened)
        exchange->request.opened(exchange->request.context);
}

static size_t on_header(char *line, size_t size PR_UNUSED, size_t length, void *context)
{
    static const char name[] = "retry-after:";
    struct pr_exchange *exchange = context;

    pr_connection_pool_heard(exchange);
    if (exchange->ended)
        return length;
    if (length > strlen(name) && strncasecmp(line, name, strlen(name)) == 0) {
        char *value = pr_strndup(line + strlen(name), length - strlen(name));
        long seconds = strtol(value, NULL, 10);

        exchange->retry_after = PR_MAX(0, PR_MIN(seconds, LONGEST_RETRY_SECONDS)) * PR_SECOND;
        free(value);
    } else if (length && (line[0] == '\r' || line[0] == '\n')) {
        end_of_headers(exchange);
    }
    return length;
}

static size_t on_body(char *bytes, size_t size PR_UNUSED, size_t length, void *context)
{
    struct pr_exchange *exchange = context;
    size_t held = exchange->reply.length;

    pr_connection_pool_heard(exchange);
    if (exchange->ended)
        return length;
    if (!succeeded(exchange))
        pr_buffer_add(&exchange->reply, bytes, PR_MIN(length, ERROR_BODY_LIMIT - held));
    else if (!exchange->request.data && held + length > REPLY_LIMIT)
        pr_exchange_end(exchange, "the reply is larger than 64 MiB");
    else if (!exchange->request.data)
        pr_buffer_add(&exchange->reply, bytes, length);
    else
        exchange->declined = !exchange->request.data(exchange->request.context, bytes, length);
    if (exchange->declined)
        pr_exchange_end(exchange, "the reply could not be read");
    return length;
}

static void add_line(struct pr_exchange *exchange, const char *line)
{
    exchange->headers = curl_slist_append(exchange->headers, line);
    if (!exchange->headers)
        pr_out_of_memory();
}

void pr_transfer_add_header(struct pr_exchange *exchange, const char *name, const char *value)
{
    char *line = pr_format("%s: %s", name, value);

    add_line(exchange, line);
    free(line);
}

static void add_credentials(struct pr_exchange *exchange, const struct pr_access *access)
{
    const char *secret = access->token.text ? access->token.text : access->basic;

    if (secret) {
        char *value = pr_format("%s %s", access->token.text ? "Bearer" : "Basic", secret);

        pr_transfer_add_header(exchange, "Authorization", value);
        free(value);
    }
    for (char **line = access->impersonation; line && *line; line++)
        add_line(exchange, *line);
}

static bool set_pem(CURL *easy, CURLoption option, char *text)
{
    struct curl_blob blob = { text, strlen(text), CURL_BLOB_COPY };

    return curl_easy_setopt(easy, option, &blob) == CURLE_OK;
}

static bool set_tls(CURL *easy, const struct pr_access *access)
{
    bool ok = SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);

    /* The cluster's authority replaces the system's, which would also cost megabytes to load. */
    if (access->authority.text || access->insecure)
        ok = ok && SET(CAINFO, NULL) && SET(CAPATH, NULL);
    if (access->authority.text)
        ok = ok && set_pem(easy, CURLOPT_CAINFO_BLOB, access->authority.text);
    if (access->insecure)
        ok = ok && SET(SSL_VERIFYPEER, 0L) && SET(SSL_VERIFYHOST, 0L);
    if (access->certificate.text)
        ok = ok && set_pem(easy, CURLOPT_SSLCERT_BLOB, access->certificate.text) &&
             set_pem(easy, CURLOPT_SSLKEY_BLOB, access->key.text) &&
             SET(KEYPASSWD, ""); /* or an encrypted key would make it ask the terminal */
    return ok;
}

static bool set_proxy(CURL *easy, const struct pr_access *access)
{
    char *proxy = pr_access_proxy(access);
    long port = pr_starts_with(proxy, "socks") ? 1080 : pr_starts_with(proxy, "https:") ? 443 : 80;
    bool ok = SET(PROXY, proxy) && SET(NOPROXY, "") && SET(PROXYPORT, port); /* unless it has one */

    free(proxy);
    return ok;
}

/* libcurl verifies the host of the URL, so tls-server-name goes there, and the real host is named
 * as the one to connect to. */
static bool set_address(struct pr_exchange *exchange, const struct pr_access *access)
{
    const char *name = access->tls ? access->tls_server_name : NULL;
    CURL *easy = exchange->easy;
    char *url = NULL;

    if (name) {
        char *route = pr_format("::%s:%s", access->host, access->port);

        exchange->route = curl_slist_append(NULL, route);
        if (!exchange->route)
            pr_out_of_memory();
        pr_transfer_add_header(exchange, "Host", route + 2);
        free(route);
        url = pr_format(strchr(name, ':') ? "https://[%s]:%s%s%s" : "https://%s:%s%s%s", name,
                        access->port, access->prefix, exchange->path);
    } else {
        url = pr_format("%s%s", access->server, exchange->path);
    }
    bool ok = SET(URL, url) && SET(PATH_AS_IS, 1L) && SET(CONNECT_TO, exchange->route);
    free(url);
    return ok;
}

static bool set_connection(CURL *easy, bool tls)
{
    /* A libcurl without HTTP/2 still works, with a connection for each exchange. */
    if (tls && SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_2TLS) && !SET(PIPEWAIT, 1L))
        return false;
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    (void)SET(QUICK_EXIT, 1L); /* never wait for a resolver thread */
#endif
    return SET(NOSIGNAL, 1L) && SET(CONNECTTIMEOUT, (long)CONNECT_SECONDS) &&
           SET(MAXAGE_CONN, (long)IDLE_SECONDS) && SET(TCP_KEEPALIVE, 1L) &&
           SET(TCP_KEEPIDLE, (long)KEEP_ALIVE_SECONDS) &&
           SET(TCP_KEEPINTVL, (long)KEEP_ALIVE_SECONDS) && SET(SUPPRESS_CONNECT_HEADERS, 1L);
}

/* gzip costs the server less than sending a plain list does, even over loopback. */
static bool set_reception(CURL *easy, const struct pr_api_request *request,
                          const struct pr_access *access)
{
    bool gzip = request->bulky && !access->uncompressed &&
                curl_version_info(CURLVERSION_NOW)->features & CURL_VERSION_LIBZ;

    /* libcurl fills its buffer up to 100 times before it returns to the event loop. */
    return SET(BUFFERSIZE, (long)(request->data ? STREAM_BUFFER : REPLY_BUFFER)) &&
           (!gzip || SET(ACCEPT_ENCODING, "gzip"));
}

static bool set_exchange(struct pr_exchange *exchange)
{
    CURL *easy = exchange->easy;

    return SET(CUSTOMREQUEST, exchange->method) && SET(USERAGENT, "provreq/" PACKAGE_VERSION) &&
           (!exchange->body || SET(POSTFIELDS, exchange->body)) &&
           SET(HTTPHEADER, exchange->headers) && SET(PRIVATE, exchange) &&
           SET(ERRORBUFFER, exchange->curl_error) &&
           set_reception(easy, &exchange->request, &exchange->client->access) &&
           SET(UPLOAD_BUFFERSIZE, (long)UPLOAD_BUFFER) && SET(PREREQFUNCTION, on_connected) &&
           SET(PREREQDATA, exchange) && SET(HEADERFUNCTION, on_header) &&
           SET(HEADERDATA, exchange) && SET(WRITEFUNCTION, on_body) && SET(WRITEDATA, exchange);
}

int pr_transfer_prepare(struct pr_exchange *exchange, struct pr_error *err)
{
    const struct pr_access *access = &exchange->client->access;

    if (access->token.text && !pr_is_header_text(access->token.text))
        return pr_fail(err, "the token has a line break or another control character");
    exchange->easy = curl_easy_init();
    if (!exchange->easy)
        pr_out_of_memory();
    add_line(exchange, "Expect:");
    add_credentials(exchange, access);
    if (access->tls && !set_tls(exchange->easy, access))
        return pr_fail(err, "this libcurl cannot take certificates from memory: use one that is "
                            "built with OpenSSL");
    if (!set_address(exchange, access) || !set_proxy(exchange->easy, access) ||
        !set_connection(exchange->easy, access->tls) || !set_exchange(exchange))
        return pr_fail(err, "libcurl refused an option of the request");
    return 0;
}

void pr_transfer_note_result(struct pr_exchange *exchange, CURLcode code)
{
    const char *text = *exchange->curl_error ? exchange->curl_error : curl_easy_strerror(code);

    if (code == CURLE_OK || exchange->ended)
        return;
    /* libcurl would quote a bad proxy URL, password and all. */
    if (strstr(text, "Unsupported proxy"))
        text = "the proxy URL is not valid";
    exchange->hopeless = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CERTPROBLEM ||
                         code == CURLE_SSL_CACERT_BADFILE;
    exchange->failure = code == CURLE_PEER_FAILED_VERIFICATION
                            ? pr_format("its certificate is not trusted (%s): check "
                                        "certificate-authority and tls-server-name",
                                        text)
                            : pr_strdup(text);
}
