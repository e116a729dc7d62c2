/* The server and its clients share one thread: a client that would block turns the loop. */
#include <errno.h>
#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/metrics.h"
#include "http/address.h"
#include "http/health.h"
#include "runner.h"

#define GET(path) "GET " path " HTTP/1.1\r\nHost: h\r\n\r\n"
#define POST(path, headers) "POST " path " HTTP/1.1\r\nHost: h\r\n" headers "\r\n"

struct client {
    int fd;
    SSL *tls;
    bool closed;
    char heard[4096];
};

static struct event_base *base;
static struct pr_http_server *server;
static struct pr_address bound;
static struct pr_http_exchange *parked;
static const char *trouble;

static const char *why_not_ready(PR_UNUSED void *context)
{
    return trouble;
}

static void echo(PR_UNUSED void *context, struct pr_http_exchange *exchange)
{
    size_t length;
    const char *body = pr_http_body(exchange, &length);
    char *text = pr_format("<%.*s>", (int)length, body);

    pr_http_reply(exchange, 200, PR_HTTP_TEXT, text);
    free(text);
}

static void park(PR_UNUSED void *context, struct pr_http_exchange *exchange)
{
    parked = exchange;
}

static void start_with(struct pr_http_settings settings, struct pr_http_limits limits)
{
    static struct pr_health health = { .why_not_ready = why_not_ready };
    struct pr_error err;

    settings.listen = "127.0.0.1:0";
    base = event_base_new();
    /* The server's socket gets the lowest free descriptor, which then tells the chosen port. */
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    ck_assert_int_eq(close(fd), 0);
    server = pr_http_server_create(base, &settings, &limits, &err);
    ck_assert_msg(server, "%s", err.text);
    bound.length = sizeof bound.v4;
    ck_assert_int_eq(getsockname(fd, &bound.any, &bound.length), 0);
    pr_health_serve(server, &health);
    pr_http_route(server, PR_HTTP_POST, "/echo", echo, NULL);
    pr_http_route(server, PR_HTTP_GET, "/park", park, NULL);
}

/* Unless a test shortens a limit, none is reached before the test itself times out. */
static void start(struct pr_http_limits limits)
{
    limits.request_time = limits.request_time ? limits.request_time : PR_HOUR;
    limits.idle_time = limits.idle_time ? limits.idle_time : PR_HOUR;
    start_with((struct pr_http_settings){ 0 }, limits);
}

static void stop(void)
{
    pr_http_server_destroy(server);
    if (base)
        event_base_free(base);
    pr_metrics_free();
    server = NULL;
    base = NULL;
    parked = NULL;
    trouble = NULL;
}

static void turn(void)
{
    ck_assert_int_eq(event_base_loopexit(base, &(struct timeval){ .tv_usec = 1000 }), 0);
    ck_assert_int_eq(event_base_dispatch(base), 0);
}

static int port_of(const struct pr_address *address)
{
    return ntohs(address->any.sa_family == AF_INET6 ? address->v6.sin6_port : address->v4.sin_port);
}

static struct client connect_and_send(const char *text)
{
    struct client client = { .fd = socket(AF_INET, SOCK_STREAM, 0) };

    ck_assert_int_eq(connect(client.fd, &bound.any, bound.length), 0);
    ck_assert_int_eq(write(client.fd, text, strlen(text)), strlen(text));
    ck_assert_int_eq(fcntl(client.fd, F_SETFL, O_NONBLOCK), 0);
    turn();
    return client;
}

static void listen_once(struct client *client)
{
    size_t have = strlen(client->heard), room = sizeof client->heard - have - 1;

    turn();
    if (client->tls) {
        int got = SSL_read(client->tls, client->heard + have, (int)room);

        client->closed = got <= 0 && SSL_get_error(client->tls, got) != SSL_ERROR_WANT_READ;
    } else {
        ssize_t got = read(client->fd, client->heard + have, room);

        client->closed = got == 0 || (got < 0 && errno != EAGAIN);
    }
}

/* False if the server closes the connection first. */
static bool hears(struct client *client, const char *text)
{
    while (!strstr(client->heard, text) && !client->closed)
        listen_once(client);
    return strstr(client->heard, text) != NULL;
}

static const struct {
    const char *request, *reply;
} exchanges[] = {
    { GET("/healthz"), "\r\n\r\nok\n" },
    { GET("/healthz?verbose"), "200 OK" },
    { GET("/readyz"), "200 OK" },
    { GET("/metrics"), "\nprovreq_ready 1\n" },
    { GET("/metrics"), "Content-Type: text/plain; version=0.0.4" },
    { GET("/healthz/more"), "404" },
    { GET("/echo"), "Allow: POST" },
    { POST("/healthz", "Content-Length: 0\r\n"), "405" },
    { POST("/echo", "Content-Length: 0\r\n"), "<>" },
    { POST("/echo", "Content-Length: 8\r\n") "12345678", "<12345678>" },
    { POST("/echo", "Content-Length: 9\r\n"), "413" },
    { POST("/echo", "Transfer-Encoding: chunked\r\n") "2\r\nab\r\n1\r\nc\r\n0\r\n\r\n", "<abc>" },
    { POST("/echo", "Transfer-Encoding: chunked\r\n") "9\r\n123456789\r\n0\r\n\r\n", "413" },
    { "HEAD /healthz HTTP/1.1\r\n\r\n" GET("/nothing"), "\r\n\r\nHTTP/1.1 404" },
    { "nonsense\r\n\r\n", "400" },
};

START_TEST(answers)
{
    start((struct pr_http_limits){ .body_bytes = 8 });
    struct client client = connect_and_send(exchanges[_i].request);

    ck_assert_msg(hears(&client, exchanges[_i].reply), "%s: %s", exchanges[_i].request,
                  client.heard);
}
END_TEST

START_TEST(says_why_it_is_not_ready)
{
    start((struct pr_http_limits){ 0 });
    trouble = "still listing pods";
    struct client client = connect_and_send(GET("/readyz") GET("/healthz") GET("/metrics"));

    ck_assert(hears(&client, "503") && hears(&client, "still listing pods\nHTTP/1.1 200"));
    ck_assert(hears(&client, "\nprovreq_ready 0\n"));
}
END_TEST

START_TEST(refuses_long_headers)
{
    char *request = pr_format("GET /healthz HTTP/1.1\r\nLong: %020000d\r\n\r\n", 0);

    start((struct pr_http_limits){ 0 });
    struct client client = connect_and_send(request);

    ck_assert(!hears(&client, "200 OK"));
    free(request);
}
END_TEST

static const char *const slow_starts[] = {
    "GET /healthz HTTP/1.1\r\nSlow: ",
    POST("/echo", "Content-Length: 100000000\r\n"),
    GET("/healthz") "GET /",
};

START_TEST(closes_on_a_client_that_trickles)
{
    start((struct pr_http_limits){ .body_bytes = 100000000, .request_time = 100 });
    struct client client = connect_and_send(slow_starts[_i]);
    int sent = 0;

    for (; !client.closed && write(client.fd, "x", 1) == 1; sent++)
        listen_once(&client);
    ck_assert_msg(sent < 10000, "only the limit on size stopped it");
}
END_TEST

START_TEST(closes_an_idle_connection)
{
    start((struct pr_http_limits){ .idle_time = 20 });
    struct client client = connect_and_send(GET("/healthz"));

    ck_assert(hears(&client, "ok\n") && !hears(&client, "anything more"));
}
END_TEST

START_TEST(waits_for_its_own_handler)
{
    start((struct pr_http_limits){ .request_time = 500, .connections = 2 });
    struct client waiting = connect_and_send(GET("/park"));

    while (!parked)
        turn();
    struct client evicted = connect_and_send(""), timed_out = connect_and_send("");

    ck_assert(!hears(&evicted, "anything") && !hears(&timed_out, "anything"));
    pr_http_reply(parked, 200, PR_HTTP_TEXT, "at last");
    ck_assert(hears(&waiting, "at last"));
}
END_TEST

START_TEST(replies_to_a_client_that_has_gone)
{
    start((struct pr_http_limits){ .connections = 1 });
    struct client gone = connect_and_send(GET("/park"));

    while (!parked)
        turn();
    ck_assert_int_eq(close(gone.fd), 0);
    turn();
    pr_http_reply(parked, 200, PR_HTTP_TEXT, "too late");
    turn();
    struct client next = connect_and_send(GET("/healthz"));

    ck_assert(hears(&next, "ok\n"));
}
END_TEST

START_TEST(silent_clients_do_not_keep_a_probe_out)
{
    struct client silent[10];

    start((struct pr_http_limits){ .connections = 3 });
    for (size_t i = 0; i < PR_COUNT(silent); i++)
        silent[i] = connect_and_send("");
    struct client probe = connect_and_send(GET("/healthz"));

    ck_assert(hears(&probe, "ok\n"));
    for (size_t i = 0; i < PR_COUNT(silent); i++) {
        listen_once(&silent[i]);
        ck_assert_int_eq(silent[i].closed, i < PR_COUNT(silent) - 2);
    }
}
END_TEST

START_TEST(names_a_taken_port)
{
    struct pr_error err;

    start((struct pr_http_limits){ 0 });
    struct pr_http_settings same = { .listen = pr_format("localhost:%d", port_of(&bound)) };

    ck_assert(!pr_http_server_create(base, &same, NULL, &err));
    ck_assert_msg(strstr(err.text, same.listen) && strstr(err.text, "in use"), "%s", err.text);
    free(same.listen);
}
END_TEST

/* A key and its self-signed certificate, in one file. */
static void write_identity(const char *path)
{
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    X509 *certificate = X509_new();
    X509_NAME *name = X509_get_subject_name(certificate);
    FILE *file = fopen(path, "w");

    ck_assert(X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const unsigned char *)path, -1,
                                         -1, 0) &&
              X509_set_issuer_name(certificate, name) && X509_set_pubkey(certificate, key) &&
              X509_gmtime_adj(X509_getm_notBefore(certificate), -3600) &&
              X509_gmtime_adj(X509_getm_notAfter(certificate), 3600) &&
              X509_sign(certificate, key, NULL));
    ck_assert(file && PEM_write_X509(file, certificate) &&
              PEM_write_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL) && fclose(file) == 0);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

static bool gets_in(const char *identity)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    struct client client = connect_and_send("");
    int sent;

    ck_assert(!identity || (SSL_CTX_use_certificate_file(context, identity, SSL_FILETYPE_PEM) &&
                            SSL_CTX_use_PrivateKey_file(context, identity, SSL_FILETYPE_PEM)));
    client.tls = SSL_new(context);
    ck_assert(SSL_set_fd(client.tls, client.fd));
    SSL_set_connect_state(client.tls);
    while ((sent = SSL_write(client.tls, GET("/healthz"), sizeof GET("/healthz") - 1)) <= 0 &&
           SSL_get_error(client.tls, sent) == SSL_ERROR_WANT_READ)
        turn();

    bool answered = sent > 0 && hears(&client, "ok\n");

    SSL_free(client.tls);
    SSL_CTX_free(context);
    return answered;
}

START_TEST(tls_admits_only_certified_clients)
{
    static const char *const files[] = { "server", "client", "untrusted", "ca" };
    struct pr_http_settings mismatched = { "127.0.0.1:0", "server", "client", "ca" };
    char folder[] = "/tmp/provreq-tls-XXXXXX";
    struct pr_error err;

    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    for (size_t i = 0; i < 3; i++)
        write_identity(files[i]);
    ck_assert_int_eq(symlink("client", "ca"), 0);
    start_with((struct pr_http_settings){ NULL, "server", "server", "ca" },
               (struct pr_http_limits){ 0 });
    struct client plain = connect_and_send(GET("/healthz"));

    ck_assert(!hears(&plain, "HTTP"));
    ck_assert(gets_in("client") && !gets_in("untrusted") && !gets_in(NULL));
    ck_assert(!pr_http_server_create(base, &mismatched, NULL, &err));
    ck_assert_msg(pr_starts_with(err.text, "tls_key: cannot use client"), "%s", err.text);

    ck_assert_int_eq(unlink("ca"), 0);
    ck_assert_msg(gets_in("client"), "a missing file must leave the old one in use");
    ck_assert_int_eq(symlink("untrusted", "ca"), 0);
    ck_assert_msg(gets_in("untrusted") && !gets_in("client"), "a new file must take over");

    for (size_t i = 0; i < PR_COUNT(files); i++)
        ck_assert_int_eq(unlink(files[i]), 0);
    ck_assert_int_eq(rmdir(folder), 0);
}
END_TEST

static const struct {
    const char *text;
    int port; /* -1: refused */
    bool loopback;
} addresses[] = {
    { "127.0.0.1:8085", 8085, true },
    { "127.8.9.1:1", 1, true },
    { "localhost:0", 0, true },
    { "[::1]:65535", 65535, true },
    { ":80", 80, false },
    { "0.0.0.0:80", 80, false },
    { "[::]:80", 80, false },
    { "8085", -1, false },
    { "127.0.0.1:", -1, false },
    { ":65536", -1, false },
    { ":-1", -1, false },
    { "::1:80", -1, false },
    { "[::1:80", -1, false },
    { "name:80", -1, false },
    { ":99999999999999999999999", -1, false },
};

START_TEST(reads_addresses)
{
    struct pr_address address;
    int rc = pr_address_parse(addresses[_i].text, &address, NULL);

    ck_assert_int_eq(rc < 0 ? -1 : port_of(&address), addresses[_i].port);
    ck_assert_int_eq(rc == 0 && pr_address_is_loopback(&address), addresses[_i].loopback);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, stop);
    ADD_TABLE_TEST(tests, answers, exchanges);
    tcase_add_test(tests, says_why_it_is_not_ready);
    tcase_add_test(tests, refuses_long_headers);
    ADD_TABLE_TEST(tests, closes_on_a_client_that_trickles, slow_starts);
    tcase_add_test(tests, closes_an_idle_connection);
    tcase_add_test(tests, waits_for_its_own_handler);
    tcase_add_test(tests, replies_to_a_client_that_has_gone);
    tcase_add_test(tests, silent_clients_do_not_keep_a_probe_out);
    tcase_add_test(tests, names_a_taken_port);
    tcase_add_test(tests, tls_admits_only_certified_clients);
    ADD_TABLE_TEST(tests, reads_addresses, addresses);
}
