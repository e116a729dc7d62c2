/* kubeconfig files, found, merged and read as kubectl does. No message quotes a credential. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "files/yaml.h"
#include "kube/access.h"
#include "kube/base64.h"
#include "kube/client.h"
#include "os/process.h"

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"
#define EXEC_GROUP "client.authentication.k8s.io"

struct pr_kubeconfig_entry {
    const char *section; /* "cluster", "user" or "context" */
    char *name;
    char *file;
    json_t *body;
};

typedef const struct pr_kubeconfig_entry entry;

/* What earlier files have set stays. */
struct pr_kubeconfig {
    char *current_context; /* or NULL */
    struct pr_kubeconfig_entry *entries;
    size_t entry_count;
    struct pr_buffer files; /* their names, for messages */
};

/* A field of the wrong type would read as absent, and that could switch a check off. */
static const struct {
    const char *path;
    json_type type;
} field_types[] = {
    { "current-context", JSON_STRING },
    { "clusters", JSON_ARRAY },
    { "users", JSON_ARRAY },
    { "contexts", JSON_ARRAY },
    { "cluster", JSON_STRING },
    { "user", JSON_STRING },
    { "namespace", JSON_STRING },
    { "server", JSON_STRING },
    { "tls-server-name", JSON_STRING },
    { "proxy-url", JSON_STRING },
    { "insecure-skip-tls-verify", JSON_TRUE },
    { "disable-compression", JSON_TRUE },
    { "certificate-authority", JSON_STRING },
    { "certificate-authority-data", JSON_STRING },
    { "client-certificate", JSON_STRING },
    { "client-certificate-data", JSON_STRING },
    { "client-key", JSON_STRING },
    { "client-key-data", JSON_STRING },
    { "token", JSON_STRING },
    { "tokenFile", JSON_STRING },
    { "username", JSON_STRING },
    { "password", JSON_STRING },
    { "as", JSON_STRING },
    { "as-uid", JSON_STRING },
    { "as-groups", JSON_ARRAY },
    { "as-user-extra", JSON_OBJECT },
    { "exec", JSON_OBJECT },
    { "exec.args", JSON_ARRAY },
    { "exec.env", JSON_ARRAY },
    { "exec.provideClusterInfo", JSON_TRUE },
};

static int check_types(const json_t *object, struct pr_error *err)
{
    static const char *const wanted[] = {
        [JSON_OBJECT] = "a mapping",
        [JSON_ARRAY] = "a list",
        [JSON_STRING] = "text: put it in quotes",
        [JSON_TRUE] = "true or false",
    };

    if (object && !json_is_null(object) && !json_is_object(object))
        return pr_fail(err, "a mapping was expected");
    for (size_t i = 0; i < PR_COUNT(field_types); i++) {
        const json_t *value = pr_json_at(object, field_types[i].path);

        if (value && !json_is_null(value) &&
            (json_is_false(value) ? JSON_TRUE : json_typeof(value)) != field_types[i].type)
            return pr_fail(err, "%s must be %s", field_types[i].path, wanted[field_types[i].type]);
    }
    return 0;
}

/* Empty text counts as absent. */
static const char *field(const json_t *object, const char *path)
{
    const char *text = pr_json_text(object, path);

    return text && *text ? text : NULL;
}

static char *copy_field(const json_t *object, const char *path)
{
    const char *text = field(object, path);

    return text ? pr_strdup(text) : NULL;
}

static entry *find(const struct pr_kubeconfig *merged, const char *section, const char *name)
{
    for (size_t i = 0; i < merged->entry_count; i++)
        if (!strcmp(merged->entries[i].section, section) && !strcmp(merged->entries[i].name, name))
            return &merged->entries[i];
    return NULL;
}

static int add_section(struct pr_kubeconfig *merged, const char *path, const json_t *list,
                       const char *section, struct pr_error *err)
{
    size_t first = merged->entry_count;

    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const char *name = pr_json_text(item, "name");
        json_t *body = json_object_get(item, section);

        if (!name)
            return pr_fail(err, "%ss[%zu]: name must be text", section, i);
        if (check_types(body, err) != 0)
            return pr_fail_at(err, "%s \"%s\"", section, name);
        entry *earlier = find(merged, section, name);
        if (earlier && earlier >= merged->entries + first)
            return pr_fail(err, "%s \"%s\" is defined twice", section, name);
        if (!earlier)
            PR_APPEND(merged->entries, merged->entry_count) =
                (entry){ section, pr_strdup(name), pr_strdup(path), json_incref(body) };
    }
    return 0;
}

static int add_file(struct pr_kubeconfig *merged, const char *path, struct pr_error *err)
{
    json_t *file = pr_yaml_load(path, err);
    int rc = 0;

    if (!file)
        return -1;
    pr_buffer_printf(&merged->files, "%s%s", merged->files.length ? ", " : "", path);
    if (check_types(file, err) ||
        add_section(merged, path, json_object_get(file, "clusters"), "cluster", err) ||
        add_section(merged, path, json_object_get(file, "users"), "user", err) ||
        add_section(merged, path, json_object_get(file, "contexts"), "context", err))
        rc = pr_fail_at(err, "%s", path);
    if (!merged->current_context)
        merged->current_context = copy_field(file, "current-context");
    json_decref(file);
    return rc;
}

static void free_kubeconfig(struct pr_kubeconfig *merged)
{
    for (size_t i = 0; i < merged->entry_count; i++) {
        free(merged->entries[i].name);
        free(merged->entries[i].file);
        json_decref(merged->entries[i].body);
    }
    free(merged->entries);
    free(merged->current_context);
    pr_buffer_free(&merged->files);
}

static char *beside(entry *owner, const char *path)
{
    const char *slash = strrchr(owner->file, '/');

    if (path[0] == '/' || !slash)
        return pr_strdup(path);
    return pr_format("%.*s/%s", (int)(slash - owner->file), owner->file, path);
}

static int read_pem(entry *owner, const char *key, struct pr_secret *pem, struct pr_error *err)
{
    char *data_key = pr_format("%s-data", key);
    const char *path = field(owner->body, key), *data = field(owner->body, data_key);

    free(data_key);
    if (path && data)
        return pr_fail(err, "%s and %s-data are both set: keep one", key, key);
    if (data)
        pem->text = pr_base64_decode(data);
    if (data && (!pem->text || !strstr(pem->text, "-----BEGIN ")))
        return pr_fail(err, "%s-data is not base64 of PEM text", key);
    if (path)
        pem->file = beside(owner, path);
    if (pr_secret_read(pem, err) != 0)
        return pr_fail_at(err, "%s", key);
    if (path && !strstr(pem->text, "-----BEGIN "))
        return pr_fail(err, "%s: %s is not PEM text", key, pem->file);
    return 0;
}

static int read_cluster(entry *cluster, entry *user, struct pr_access *access, struct pr_error *err)
{
    const char *server = field(cluster->body, "server");
    const char *proxy = field(cluster->body, "proxy-url");
    const char *name = field(cluster->body, "tls-server-name");

    if (!server)
        return pr_fail(err, "server is missing");
    if (read_pem(cluster, "certificate-authority", &access->authority, err) != 0)
        return -1;
    access->insecure = json_is_true(json_object_get(cluster->body, "insecure-skip-tls-verify"));
    access->uncompressed = json_is_true(json_object_get(cluster->body, "disable-compression"));
    if (access->insecure && access->authority.text)
        return pr_fail(err, "a certificate authority and insecure-skip-tls-verify are both set");
    if (proxy && !pr_starts_with(proxy, "http://") && !pr_starts_with(proxy, "https://") &&
        !pr_starts_with(proxy, "socks5://"))
        return pr_fail(err, "proxy-url must begin with http://, https:// or socks5://");
    if (name && (strpbrk(name, "/?#@[] ") || !pr_is_header_text(name)))
        return pr_fail(err, "tls-server-name is not a host name");
    access->proxy_url = copy_field(cluster->body, "proxy-url");
    access->tls_server_name = copy_field(cluster->body, "tls-server-name");
    bool has_certificate = user && (field(user->body, "client-certificate") ||
                                    field(user->body, "client-certificate-data"));
    return pr_access_set_server(access, server,
                                access->authority.text || access->insecure || has_certificate, err);
}

static json_t *cluster_info(entry *cluster, const struct pr_access *access)
{
    static const char *const copied[] = { "server", "tls-server-name", "proxy-url",
                                          "insecure-skip-tls-verify", "disable-compression" };
    const json_t *extensions = json_object_get(cluster->body, "extensions");
    json_t *info = json_object();

    for (size_t i = 0; i < PR_COUNT(copied); i++)
        if (json_object_get(cluster->body, copied[i]))
            pr_json_set(info, copied[i], json_incref(json_object_get(cluster->body, copied[i])));
    if (access->authority.text) {
        char *encoded = pr_base64_encode(access->authority.text);

        pr_json_set_text(info, "certificate-authority-data", encoded);
        free(encoded);
    }
    for (size_t i = 0; i < json_array_size(extensions); i++) {
        const json_t *item = json_array_get(extensions, i);
        json_t *config = json_object_get(item, "extension");

        if (config && pr_same_text(pr_json_text(item, "name"), EXEC_GROUP "/exec"))
            pr_json_set(info, "config", json_incref(config));
    }
    return info;
}

static char *exec_info(const json_t *exec, entry *cluster, const struct pr_access *access)
{
    bool with_cluster = json_is_true(json_object_get(exec, "provideClusterInfo"));
    json_t *info = json_pack("{ss ss s{sb so*}}", "apiVersion", access->exec.api_version, "kind",
                             "ExecCredential", "spec", "interactive", access->exec.interactive,
                             "cluster", with_cluster ? cluster_info(cluster, access) : NULL);
    char *text = pr_json_dump(info), *variable = pr_format("KUBERNETES_EXEC_INFO=%s", text);

    free(text);
    json_decref(info);
    return variable;
}

static int check_exec(const json_t *exec, struct pr_error *err)
{
    const char *version = field(exec, "apiVersion"), *mode = field(exec, "interactiveMode");
    bool v1 = pr_same_text(version, EXEC_GROUP "/v1");

    if (!v1 && !pr_same_text(version, EXEC_GROUP "/v1beta1"))
        return pr_fail(err, "exec.apiVersion must be " EXEC_GROUP "/v1 or v1beta1");
    if (!field(exec, "command"))
        return pr_fail(err, "exec.command is missing");
    if (pr_same_text(mode, "Always"))
        return pr_is_our_terminal(STDIN_FILENO)
                   ? 0
                   : pr_fail(err,
                             "exec.interactiveMode is Always, but standard input is no terminal");
    if ((mode || v1) && !pr_same_text(mode, "Never") && !pr_same_text(mode, "IfAvailable"))
        return pr_fail(err, "exec.interactiveMode must be Never, IfAvailable or Always");
    return 0;
}

static int read_exec(entry *user, entry *cluster, struct pr_access *access, struct pr_error *err)
{
    const json_t *exec = json_object_get(user->body, "exec");
    const json_t *args = json_object_get(exec, "args"), *env = json_object_get(exec, "env");
    const char *command = field(exec, "command");
    struct pr_exec_login *login = &access->exec;

    if (check_exec(exec, err) != 0)
        return -1;
    login->api_version = copy_field(exec, "apiVersion");
    login->interactive =
        !pr_same_text(field(exec, "interactiveMode"), "Never") && pr_is_our_terminal(STDIN_FILENO);
    login->install_hint = copy_field(exec, "installHint");
    login->argv = pr_alloc_array(json_array_size(args) + 2, sizeof(char *));
    login->env = pr_alloc_array(json_array_size(env) + 2, sizeof(char *));
    login->argv[0] = strchr(command, '/') ? beside(user, command) : pr_strdup(command);
    for (size_t i = 0; i < json_array_size(args); i++) {
        const char *arg = json_string_value(json_array_get(args, i));

        if (!arg)
            return pr_fail(err, "exec.args[%zu] must be text: put it in quotes", i);
        login->argv[i + 1] = pr_strdup(arg);
    }
    for (size_t i = 0; i < json_array_size(env); i++) {
        const char *name = field(json_array_get(env, i), "name");
        const char *value = pr_json_text(json_array_get(env, i), "value");

        if (!name || !value)
            return pr_fail(err, "exec.env[%zu] needs a name and a value, both as text", i);
        login->env[i] = pr_format("%s=%s", name, value);
    }
    login->env[json_array_size(env)] = exec_info(exec, cluster, access);
    return 0;
}

/* `values` is one text or a list of them. */
static int add_headers(struct pr_access *access, size_t *count, const char *name,
                       const json_t *values)
{
    size_t size = json_is_string(values) ? 1 : json_array_size(values);

    for (size_t i = 0; i < size; i++) {
        const char *text =
            json_string_value(json_is_array(values) ? json_array_get(values, i) : values);

        if (!text || !pr_is_header_text(text))
            return -1;
        if (!*text)
            continue;
        access->impersonation = pr_resize_array(access->impersonation, *count + 2, sizeof(char *));
        access->impersonation[(*count)++] = pr_format("Impersonate-%s: %s", name, text);
        access->impersonation[*count] = NULL;
    }
    return 0;
}

static int read_impersonation(const json_t *user, struct pr_access *access, struct pr_error *err)
{
    size_t count = 0;
    const char *key;
    json_t *values;
    bool bad = add_headers(access, &count, "User", json_object_get(user, "as")) ||
               add_headers(access, &count, "Uid", json_object_get(user, "as-uid")) ||
               add_headers(access, &count, "Group", json_object_get(user, "as-groups"));

    json_object_foreach (json_object_get(user, "as-user-extra"), key, values) {
        struct pr_buffer name = { 0 };

        pr_buffer_puts(&name, "Extra-");
        pr_api_add_escaped(&name, key);
        bad = bad || add_headers(access, &count, name.data, values);
        pr_buffer_free(&name);
    }
    return bad ? pr_fail(err, "as, as-uid, as-groups and as-user-extra must be lines of text") : 0;
}

static int read_user(entry *user, entry *cluster, struct pr_access *access, struct pr_error *err)
{
    const char *token_file = field(user->body, "tokenFile"), *name = field(user->body, "username");

    if (read_pem(user, "client-certificate", &access->certificate, err) != 0 ||
        read_pem(user, "client-key", &access->key, err) != 0 ||
        read_impersonation(user->body, access, err) != 0)
        return -1;
    if (access->certificate.text && !access->key.text)
        return pr_fail(err, "a client certificate needs client-key or client-key-data");
    access->token.text = copy_field(user->body, "token");
    access->token.file = token_file ? beside(user, token_file) : NULL;
    if (pr_secret_read(&access->token, err) != 0 && !access->token.text)
        return pr_fail_at(err, "tokenFile");
    if (access->token.text && !pr_is_header_text(access->token.text))
        return pr_fail(err, "the token has a line break or another control character");
    if (name && access->token.text)
        return pr_fail(err, "a token and a username are both set: keep one");
    if (name) {
        char *pair = pr_format("%s:%s", name, pr_json_text_or(user->body, "password", ""));

        access->basic = pr_base64_encode(pair);
        free(pair);
    }
    if (access->token.text || access->basic || access->certificate.text)
        return 0;
    if (json_is_object(json_object_get(user->body, "exec")))
        return read_exec(user, cluster, access, err);
    if (json_is_object(json_object_get(user->body, "auth-provider")))
        return pr_fail(err, "auth-provider is not supported: use an exec plugin");
    return 0;
}

static int fail_in(entry *owner, struct pr_error *err)
{
    return pr_fail_at(err, "%s: %s \"%s\"", owner->file, owner->section, owner->name);
}

static int select_context(const struct pr_kubeconfig *merged, const char *context,
                          struct pr_access *access, struct pr_error *err)
{
    entry *chosen = find(merged, "context", context);

    if (!chosen)
        return pr_fail(err, "%s: there is no context \"%s\"",
                       merged->files.length ? merged->files.data : "no kubeconfig", context);
    const char *cluster_name = pr_json_text_or(chosen->body, "cluster", "");
    const char *user_name = pr_json_text_or(chosen->body, "user", "");
    const char *namespace_name = field(chosen->body, "namespace");
    entry *cluster = find(merged, "cluster", cluster_name), *user = find(merged, "user", user_name);

    if (!cluster || (*user_name && !user)) {
        (void)pr_fail(err, "there is no %s \"%s\"", cluster ? "user" : "cluster",
                      cluster ? user_name : cluster_name);
        return fail_in(chosen, err);
    }
    access->namespace_name = pr_strdup(namespace_name ? namespace_name : "default");
    if (read_cluster(cluster, user, access, err) != 0)
        return fail_in(cluster, err);
    /* Credentials never travel in the clear. */
    if (user && access->tls && read_user(user, cluster, access, err) != 0)
        return fail_in(user, err);
    return 0;
}

static int add_if_present(struct pr_kubeconfig *merged, const char *path, struct pr_error *err)
{
    if (access(path, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return 0;
    return add_file(merged, path, err);
}

static int add_usual_files(struct pr_kubeconfig *merged, struct pr_error *err)
{
    const char *list = pr_getenv("KUBECONFIG"), *home = pr_getenv("HOME");
    int rc = 0;

    if (!list && home) {
        char *path = pr_format("%s/.kube/config", home);

        rc = add_if_present(merged, path, err);
        free(path);
    }
    while (rc == 0 && list && *list) {
        size_t length = strcspn(list, ":");
        char *path = pr_strndup(list, length);

        rc = add_if_present(merged, path, err);
        free(path);
        list += length + (list[length] == ':');
    }
    return rc;
}

int pr_access_find(struct pr_access *access, const char *kubeconfig, const char *context,
                   struct pr_error *err)
{
    struct pr_kubeconfig merged = { 0 };
    bool named = kubeconfig && *kubeconfig;
    int rc = named ? add_file(&merged, kubeconfig, err) : add_usual_files(&merged, err);

    *access = (struct pr_access){ 0 };
    if (!context || !*context)
        context = merged.current_context;
    if (rc == 0 && context)
        rc = select_context(&merged, context, access, err);
    else if (rc == 0 && (named || (merged.entry_count && !pr_getenv("KUBERNETES_SERVICE_HOST"))))
        rc = pr_fail(err, "%s: no current-context is set: set one, or give --context",
                     pr_buffer_text(&merged.files));
    else if (rc == 0)
        rc = pr_access_in_cluster(access, SERVICE_ACCOUNT, err);
    free_kubeconfig(&merged);
    return rc;
}
