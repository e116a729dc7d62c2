/* Finding the cluster and the credentials. Nothing here connects to anything. */
#include "kube/access.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "kube/base64.h"
#include "kube/credentials.h"
#include "os/clock.h"
#include "runner.h"

#define PEM "-----BEGIN X-----"
#define PEM_DATA "LS0tLS1CRUdJTiBYLS0tLS0="
#define SERVER "server: 'https://127.0.0.1:1'"
#define EXEC "exec: {apiVersion: client.authentication.k8s.io/v1beta1, "

static char *folder;
static struct pr_access found;
static struct pr_error err;

static void put(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");

    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void set_up(void)
{
    folder = pr_format("%s/access-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    ck_assert(mkdtemp(folder) && chdir(folder) == 0 && mkdir("sub", 0700) == 0);
    ck_assert(setenv("HOME", folder, 1) == 0 && unsetenv("KUBECONFIG") == 0);
    ck_assert(unsetenv("KUBERNETES_SERVICE_HOST") == 0);
    put("sub/pem", PEM "\r\n");
    put("sub/token", "\xef\xbb\xbf from-file\r\n");
    FILE *utf16 = fopen("sub/utf16", "w");

    ck_assert(utf16 &&
              fwrite("\xff\xfe"
                     "t\0k\0",
                     1, 6, utf16) == 6 &&
              fclose(utf16) == 0);
}

static int remove_entry(const char *path, const struct stat *state PR_UNUSED, int type PR_UNUSED,
                        struct FTW *walk PR_UNUSED)
{
    return remove(path);
}

static void tear_down(void)
{
    pr_access_free(&found);
    ck_assert_int_eq(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    free(folder);
}

static void put_kubeconfig(const char *path, const char *cluster, const char *user)
{
    char *text = pr_format("current-context: x\n"
                           "contexts: [{name: x, context: {cluster: c, user: u}}]\n"
                           "clusters: [{name: c, cluster: {%s}}]\nusers: [{name: u, user: {%s}}]\n",
                           cluster, user);

    put(path, text);
    free(text);
}

static int find(const char *cluster, const char *user)
{
    put_kubeconfig("sub/config", cluster, user);
    return pr_access_find(&found, "sub/config", NULL, &err);
}

static const struct {
    const char *cluster, *user, *server, *token;
} good[] = {
    { SERVER, "token: secret", "https://127.0.0.1:1", "secret" },
    { SERVER, "token: secret, tokenFile: token", "https://127.0.0.1:1", "from-file" },
    { SERVER, "token: secret, tokenFile: missing", "https://127.0.0.1:1", "secret" },
    { SERVER, "token: secret, exec: {command: unused}", "https://127.0.0.1:1", "secret" },
    { "server: 'https://me:secret@[::1]/k8s/'", "", "https://[::1]:443/k8s", NULL },
    { "server: 'http://localhost:1'", "token: secret", "http://localhost:1", NULL },
    { "server: 'localhost:1'", "", "http://localhost:1", NULL },
    { "server: 'localhost:1', certificate-authority: pem", "", "https://localhost:1", NULL },
};

START_TEST(a_kubeconfig_gives_server_and_token)
{
    ck_assert_msg(find(good[_i].cluster, good[_i].user) == 0, "%s", err.text);
    ck_assert_str_eq(found.server, good[_i].server);
    ck_assert_pstr_eq(found.token.text, good[_i].token);
    ck_assert_str_eq(found.namespace_name, "default");
    ck_assert(!found.exec.argv && !found.insecure);
}
END_TEST

static const struct {
    const char *cluster, *user, *message;
} bad[] = {
    { "", "", "sub/config: cluster \"c\": server is missing" },
    { "server: 'ftp://me:secret@localhost'", "", "not an http or https URL" },
    { SERVER ", certificate-authority: pem, certificate-authority-data: " PEM_DATA, "",
      "keep one" },
    { SERVER ", certificate-authority: pem, insecure-skip-tls-verify: true", "", "both set" },
    { SERVER ", certificate-authority: gone", "", "sub/gone: No such file" },
    { SERVER ", certificate-authority: token", "", "sub/token is not PEM" },
    { SERVER ", insecure-skip-tls-verify: 'false'", "", "must be true or false" },
    { SERVER ", disable-compression: 1", "", "must be true or false" },
    { SERVER ", proxy-url: 'ftp://me:secret@localhost'", "", "proxy-url must begin" },
    { SERVER ", tls-server-name: a/b", "", "not a host name" },
    { SERVER, "client-certificate: pem", "user \"u\": a client certificate needs client-key" },
    { SERVER, "client-key-data: secret!", "client-key-data is not base64 of PEM" },
    { SERVER, "token: 12345", "token must be text" },
    { SERVER, "token: \"secret\\nX: y\"", "line break" },
    { SERVER, "token: secret, username: me", "keep one" },
    { SERVER, "tokenFile: utf16", "sub/utf16: the file has a NUL byte; save it as UTF-8" },
    { SERVER, "tokenFile: gone", "tokenFile: sub/gone" },
    { SERVER, "as: \"a\\nb\"", "lines of text" },
    { SERVER, "auth-provider: {name: gcp}", "use an exec plugin" },
    { SERVER, "exec: {apiVersion: v1alpha1, command: x}", "exec.apiVersion must be" },
    { SERVER, "exec: {apiVersion: client.authentication.k8s.io/v1, command: x}",
      "interactiveMode" },
    { SERVER, EXEC "command: x, interactiveMode: Always}", "no terminal" },
    { SERVER, EXEC "command: x, args: [1]}", "exec.args[0] must be text" },
    { SERVER, "token: \"secret", "sub/config:" },
};

START_TEST(a_bad_kubeconfig_names_the_cause_and_no_secret)
{
    ck_assert_int_eq(find(bad[_i].cluster, bad[_i].user), -1);
    ck_assert_msg(strstr(err.text, bad[_i].message) && !strstr(err.text, "secret"), "%s", err.text);
}
END_TEST

START_TEST(certificates_passwords_and_impersonation_are_read)
{
    ck_assert_int_eq(find(SERVER ", certificate-authority-data: " PEM_DATA,
                          "client-certificate: pem, client-key-data: " PEM_DATA ", username: a, "
                          "password: bc, as: me, as-groups: [g], as-user-extra: {a/b: [v]}"),
                     0);
    ck_assert_str_eq(found.authority.text, PEM);
    ck_assert_str_eq(found.certificate.text, PEM);
    ck_assert_str_eq(found.key.text, PEM);
    ck_assert_str_eq(found.basic, "YTpiYw==");
    ck_assert_str_eq(found.impersonation[0], "Impersonate-User: me");
    ck_assert_str_eq(found.impersonation[1], "Impersonate-Group: g");
    ck_assert_str_eq(found.impersonation[2], "Impersonate-Extra-a%2Fb: v");
    ck_assert_ptr_null(found.impersonation[3]);
}
END_TEST

START_TEST(the_first_file_to_define_a_name_wins)
{
    put("first", "users: [{name: u, user: {tokenFile: sub/token}}]\n"
                 "contexts: [{name: y2, context: {cluster: c, namespace: other}}]\n");
    put("empty", "");
    put_kubeconfig("sub/second", SERVER ", certificate-authority: pem", "token: loser");
    put("third", "current-context: y2\n");
    ck_assert_int_eq(setenv("KUBECONFIG", ":first:missing:empty:sub/second:first:third", 1), 0);
    ck_assert_int_eq(pr_access_find(&found, NULL, NULL, &err), 0);
    ck_assert_str_eq(found.token.text, "from-file");
    ck_assert_str_eq(found.authority.file, "sub/pem");
    pr_access_free(&found);
    ck_assert_int_eq(pr_access_find(&found, NULL, "y2", &err), 0);
    ck_assert_str_eq(found.namespace_name, "other");
    pr_access_free(&found);
    ck_assert_int_eq(pr_access_find(&found, NULL, "z", &err), -1);
    ck_assert_ptr_nonnull(strstr(err.text, "there is no context \"z\""));
    ck_assert_int_eq(pr_access_find(&found, "first", NULL, &err), -1);
    ck_assert_ptr_nonnull(strstr(err.text, "no current-context"));
    ck_assert_int_eq(pr_access_find(&found, "missing", NULL, &err), -1);
}
END_TEST

START_TEST(the_home_folder_is_the_last_place_for_a_kubeconfig)
{
    ck_assert_int_eq(pr_access_find(&found, NULL, NULL, &err), -1);
    ck_assert_ptr_nonnull(strstr(err.text, "no cluster is configured"));
    ck_assert_int_eq(mkdir(".kube", 0700), 0);
    put_kubeconfig(".kube/config", SERVER, "token: home");
    ck_assert_int_eq(pr_access_find(&found, NULL, NULL, &err), 0);
    ck_assert_str_eq(found.token.text, "home");
}
END_TEST

START_TEST(a_pod_follows_its_rotating_token)
{
    struct pr_credentials credentials = { .access = &found };

    put("sub/ca.crt", PEM);
    put("sub/namespace", "system");
    ck_assert_int_eq(setenv("KUBERNETES_SERVICE_HOST", "::1", 1), 0);
    ck_assert_int_eq(setenv("KUBERNETES_SERVICE_PORT", "1", 1), 0);
    ck_assert_int_eq(pr_access_in_cluster(&found, "sub", &err), 0);
    ck_assert_str_eq(found.server, "https://[::1]:1");
    ck_assert_str_eq(found.namespace_name, "system");
    ck_assert_int_eq(pr_credentials_check(&credentials), PR_CREDENTIALS_READY);
    ck_assert_int_le(credentials.good_until, pr_clock_steady() + PR_MINUTE);

    const char *const steps[][2] = { { "second\n", "second" }, { "", "second" } };
    for (size_t i = 0; i < PR_COUNT(steps); i++) {
        put("sub/token", steps[i][0]);
        pr_credentials_refused(&credentials, credentials.generation);
        ck_assert_int_eq(pr_credentials_check(&credentials), PR_CREDENTIALS_READY);
        ck_assert_str_eq(found.token.text, steps[i][1]);
    }
}
END_TEST

START_TEST(an_exec_plugin_is_told_of_its_cluster)
{
    ck_assert_int_eq(find(SERVER ", certificate-authority: pem, extensions: [{name: "
                                 "client.authentication.k8s.io/exec, extension: {a: 1}}]",
                          EXEC "command: ./login, args: [-v], env: [{name: A, value: b}], "
                               "provideClusterInfo: true}"),
                     0);
    ck_assert_str_eq(found.exec.argv[0], "sub/./login");
    ck_assert_str_eq(found.exec.argv[1], "-v");
    ck_assert_str_eq(found.exec.env[0], "A=b");
    ck_assert_str_eq(
        found.exec.env[1],
        "KUBERNETES_EXEC_INFO={\"apiVersion\":\"client.authentication.k8s.io/v1beta1\","
        "\"kind\":\"ExecCredential\",\"spec\":{\"cluster\":{"
        "\"certificate-authority-data\":\"" PEM_DATA "\",\"config\":{\"a\":1},"
        "\"server\":\"https://127.0.0.1:1\"},\"interactive\":false}}");
}
END_TEST

#define CREDENTIAL(version, status)                                                                \
    "{\"kind\":\"ExecCredential\",\"apiVersion\":\"client.authentication.k8s.io/" version          \
    "\",\"status\":{" status "}}"

static const struct {
    const char *output, *failure;
    bool expires;
} outputs[] = {
    { CREDENTIAL("v1beta1", "\"token\":\"secret\""), NULL, false },
    { CREDENTIAL("v1beta1",
                 "\"token\":\"secret\",\"expirationTimestamp\":\"2001-01-01T00:00:00Z\""),
      NULL, true },
    { CREDENTIAL("v1", "\"token\":\"secret\""), "did not print an ExecCredential", false },
    { CREDENTIAL("v1beta1", "\"clientKeyData\":\"secret\""), "neither a token nor", false },
    { CREDENTIAL("v1beta1", "\"token\":\"secret\\r\\n\""), "control character", false },
    { "secret", "did not print an ExecCredential", false },
};

static void ignore(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context PR_UNUSED)
{
}

START_TEST(what_an_exec_plugin_prints_is_checked)
{
    struct event_base *base = event_base_new();
    struct pr_credentials credentials = { &found, .wake = pr_timer_create(base, ignore, NULL) };

    put("output", outputs[_i].output);
    ck_assert_int_eq(find(SERVER, EXEC "command: cat, args: [output]}"), 0);
    ck_assert_int_eq(pr_credentials_check(&credentials), PR_CREDENTIALS_COMING);
    ck_assert_int_eq(event_base_dispatch(base), 1);
    if (outputs[_i].failure) {
        ck_assert_ptr_nonnull(strstr(credentials.failure.text, outputs[_i].failure));
        ck_assert(!strstr(credentials.failure.text, "secret") && !found.token.text);
    } else {
        ck_assert_str_eq(found.token.text, "secret");
        ck_assert(outputs[_i].expires == (credentials.good_until != PR_NEVER));
    }
    event_free(credentials.wake);
    event_base_free(base);
}
END_TEST

static const char *const encodings[][2] = {
    { "", "" },    { "f", "Zg==" },  { "fo", "Zm8=" },     { "foo", "Zm9v" },
    { NULL, "Z" }, { NULL, "AA==" }, { NULL, "Zg==Zg==" },
};

START_TEST(base64_goes_both_ways)
{
    const char *text = encodings[_i][0];
    char *decoded = pr_base64_decode(encodings[_i][1]);
    char *encoded = text ? pr_base64_encode(text) : NULL;

    ck_assert_pstr_eq(decoded, text);
    ck_assert_pstr_eq(encoded, text ? encodings[_i][1] : NULL);
    free(decoded);
    free(encoded);
}
END_TEST

#define VIA "http://proxy.invalid:3128"

static const struct {
    const char *server, *no_proxy, *want;
} proxies[] = {
    { "https://api.a.test", "", VIA },
    { "http://api.a.test", "", "" }, /* only HTTP_PROXY would apply, and never ALL_PROXY */
    { "https://localhost", "", "" },
    { "https://127.1.2.3", "", "" },
    { "https://[::1]:6443", "", "" },
    { "https://api.a.test", "*", "" },
    { "https://api.a.test", "b.test, A.test", "" },
    { "https://api.a.test", "*.a.test", "" },
    { "https://a.test", ".a.test,*.a.test", VIA },
    { "https://ba.test", "a.test", VIA },
    { "https://a.test", "a.test:443", "" },
    { "https://a.test:6443", "a.test:443", VIA },
    { "https://192.0.2.130", "192.0.2.128/25", "" },
    { "https://192.0.2.127", "192.0.2.128/25,192.0.2.0/99", VIA },
    { "https://[2001:db8::5]", "2001:db8::/32", "" },
    { "https://[2001:db8::5]", "[2001:db8:0::5]:443", "" },
    { "https://[2001:db8::5]", "192.0.2.0/0,:,[,]:", VIA },
};

START_TEST(proxy_variables_mean_what_they_do_to_kubectl)
{
    ck_assert(!setenv("HTTPS_PROXY", VIA, 1) && !setenv("https_proxy", "lower.invalid", 1) &&
              !setenv("ALL_PROXY", "all.invalid", 1) && !unsetenv("HTTP_PROXY") &&
              !unsetenv("http_proxy") && !setenv("NO_PROXY", "", 1) &&
              !setenv("no_proxy", proxies[_i].no_proxy, 1));
    ck_assert_int_eq(pr_access_set_server(&found, proxies[_i].server, true, &err), 0);
    char *proxy = pr_access_proxy(&found);

    ck_assert_str_eq(proxy, proxies[_i].want);
    free(proxy);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    ADD_TABLE_TEST(tests, a_kubeconfig_gives_server_and_token, good);
    ADD_TABLE_TEST(tests, a_bad_kubeconfig_names_the_cause_and_no_secret, bad);
    tcase_add_test(tests, certificates_passwords_and_impersonation_are_read);
    tcase_add_test(tests, the_first_file_to_define_a_name_wins);
    tcase_add_test(tests, the_home_folder_is_the_last_place_for_a_kubeconfig);
    tcase_add_test(tests, a_pod_follows_its_rotating_token);
    tcase_add_test(tests, an_exec_plugin_is_told_of_its_cluster);
    ADD_TABLE_TEST(tests, what_an_exec_plugin_prints_is_checked, outputs);
    ADD_TABLE_TEST(tests, proxy_variables_mean_what_they_do_to_kubectl, proxies);
    ADD_TABLE_TEST(tests, base64_goes_both_ways, encodings);
}
