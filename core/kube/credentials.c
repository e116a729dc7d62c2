#include "kube/credentials.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/log.h"
#include "os/clock.h"

#define FILE_LIFE (50 * PR_SECOND)
#define PLUGIN_TIME_LIMIT (2 * PR_MINUTE)
#define PLUGIN_OUTPUT_LIMIT (1 << 20)
/* The least interval between runs of a credential plugin. */
#define PLUGIN_PAUSE PR_SECOND

static void read_files(struct pr_access *access)
{
    struct pr_secret *secrets[] = { &access->authority, &access->certificate, &access->key,
                                    &access->token };
    struct pr_error err;

    for (size_t i = 0; i < PR_COUNT(secrets); i++)
        if (pr_secret_read(secrets[i], &err) != 0)
            pr_log(PR_DEBUG, "keeping the credential that was read before: %s", err.text);
}

static void replace(struct pr_secret *secret, const char *text)
{
    free(secret->text);
    free(secret->file);
    *secret = (struct pr_secret){ .text = *text ? pr_strdup(text) : NULL };
}

/* No message may quote the output. */
static int take_output(struct pr_credentials *credentials, const json_t *output,
                       struct pr_error *err)
{
    struct pr_access *access = credentials->access;
    const char *token = pr_json_text_or(output, "status.token", "");
    const char *certificate = pr_json_text_or(output, "status.clientCertificateData", "");
    const char *key = pr_json_text_or(output, "status.clientKeyData", "");
    const char *expiry = pr_json_text(output, "status.expirationTimestamp");
    struct pr_instant now = pr_clock_now();
    pr_millis expires = 0;

    if (!pr_same_text(pr_json_text(output, "kind"), "ExecCredential") ||
        !pr_same_text(pr_json_text(output, "apiVersion"), access->exec.api_version))
        return pr_fail(err, "did not print an ExecCredential of %s in JSON",
                       access->exec.api_version);
    if (!*certificate != !*key || (!*token && !*key))
        return pr_fail(err, "gave neither a token nor a certificate with its key");
    if (!pr_is_header_text(token))
        return pr_fail(err, "gave a token with a control character");
    if (expiry && pr_time_parse(expiry, &expires, NULL) != 0)
        return pr_fail(err, "gave an expirationTimestamp that is not in RFC 3339");
    replace(&access->token, token);
    replace(&access->certificate, certificate);
    replace(&access->key, key);
    credentials->good_until =
        expiry ? now.steady + PR_MAX(expires - now.wall, PLUGIN_PAUSE) : PR_NEVER;
    credentials->generation++;
    return 0;
}

static void on_plugin_done(void *context, const struct pr_process_result *result)
{
    struct pr_credentials *credentials = context;
    const struct pr_exec_login *exec = &credentials->access->exec;
    json_t *output = json_loadb(result->output, result->output_length, 0, NULL);
    bool hint = !result->started && exec->install_hint;
    struct pr_error why;
    int rc = result->failure ? pr_fail(&why, "%s", result->failure)
                             : take_output(credentials, output, &why);

    json_decref(output);
    credentials->plugin = NULL;
    credentials->failures = rc == 0 ? 0 : credentials->failures + 1;
    credentials->next_run =
        pr_clock_steady() + PLUGIN_PAUSE + pr_backoff(credentials->failures, 10 * PR_SECOND);
    if (rc != 0)
        (void)pr_fail(&credentials->failure, "the credential plugin %s %s%s%s", exec->argv[0],
                      why.text, hint ? ". " : "", hint ? exec->install_hint : "");
    pr_timer_after(credentials->wake, 0);
}

static void run_plugin(struct pr_credentials *credentials)
{
    const struct pr_process_spec spec = {
        .argv = (const char *const *)credentials->access->exec.argv,
        .env = (const char *const *)credentials->access->exec.env,
        .time_limit = PLUGIN_TIME_LIMIT,
        .output_limit = PLUGIN_OUTPUT_LIMIT,
        .share_errors = true,
        .share_input = credentials->access->exec.interactive,
        .may_prompt = true,
        .done = on_plugin_done,
        .context = credentials,
    };

    credentials->plugin = pr_process_start(event_get_base(credentials->wake), &spec);
}

enum pr_credentials_state pr_credentials_check(struct pr_credentials *credentials)
{
    pr_millis now = pr_clock_steady();

    if (now < credentials->good_until)
        return PR_CREDENTIALS_READY;
    if (credentials->plugin)
        return PR_CREDENTIALS_COMING;
    if (now < credentials->next_run) {
        if (credentials->failures)
            return PR_CREDENTIALS_FAILED;
        pr_timer_at(credentials->wake, credentials->next_run);
        return PR_CREDENTIALS_COMING;
    }
    read_files(credentials->access);
    if (credentials->access->exec.argv) {
        run_plugin(credentials);
        return PR_CREDENTIALS_COMING;
    }
    credentials->good_until = now + FILE_LIFE;
    credentials->generation++;
    return PR_CREDENTIALS_READY;
}

void pr_credentials_refused(struct pr_credentials *credentials, unsigned generation)
{
    if (generation == credentials->generation)
        credentials->good_until = 0;
}

void pr_credentials_stop(struct pr_credentials *credentials)
{
    pr_process_cancel(credentials->plugin);
    credentials->plugin = NULL;
}
