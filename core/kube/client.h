/* Requests to one API server: concurrent, authenticated, and never blocking the event loop. */
#ifndef PR_KUBE_CLIENT_H
#define PR_KUBE_CLIENT_H

#include <event2/event.h>
#include <jansson.h>

#include "base/buffer.h"
#include "base/times.h"

#define PR_MERGE_PATCH "application/merge-patch+json"

#define PR_DEFAULT_SILENCE_LIMIT (15 * PR_SECOND)
#define PR_RBAC_REMEDY "grant the roles of conf/deploy (kubectl apply -k conf/deploy/access)"

enum pr_api_status {
    PR_HTTP_BAD_REQUEST = 400,
    PR_HTTP_UNAUTHORIZED = 401,
    PR_HTTP_FORBIDDEN = 403,
    PR_HTTP_NOT_FOUND = 404,
    PR_HTTP_REQUEST_TIMEOUT = 408,
    PR_HTTP_CONFLICT = 409,
    PR_HTTP_GONE = 410,
    PR_HTTP_TOO_MANY_REQUESTS = 429,
    PR_HTTP_SERVER_ERROR = 500,
    PR_HTTP_UNAVAILABLE = 503,
    PR_HTTP_GATEWAY_TIMEOUT = 504,
};

struct pr_client;
struct pr_exchange;

/* Finds the cluster as kubectl does, or from inside a pod. Both names may be NULL. It reads files
 * but does not connect yet. */
struct pr_client *pr_client_open(struct event_base *base, const char *kubeconfig,
                                 const char *context, struct pr_error *err);

/* Stop its watches first. Open exchanges are cancelled. Not from a callback. May be NULL. */
void pr_client_destroy(struct pr_client *client);

/* Borrowed. The namespace is the context's or the pod's. */
struct event_base *pr_client_base(const struct pr_client *client);
const char *pr_client_namespace(const struct pr_client *client);
const char *pr_client_server(const struct pr_client *client);

/* A connection that has stopped answering is given up within about this time. */
void pr_client_set_silence_limit(struct pr_client *client, pr_millis limit);

/* Unless it is quiet, the client logs it when it is cut off, and when that is over. */
void pr_client_set_quiet(struct pr_client *client, bool quiet);

/* Borrowed for the call. */
struct pr_api_reply {
    int status;            /* HTTP; 0 if no whole reply came */
    bool unsent;           /* with status 0: the server certainly never saw the request */
    bool hopeless;         /* with status 0: untrusted TLS or no credentials; waiting won't help */
    pr_millis retry_after; /* 0 if the server named no pause */
    const char *message;   /* what went wrong, fit for a log; "" on success */
    const char *body;      /* ends in a NUL */
    size_t length;
};

/* Copied. Nothing is sent a second time: what to do after a failure is the caller's choice. */
struct pr_api_request {
    const char *method;       /* NULL is GET */
    const char *path;         /* with its query, escaped: see pr_api_path() */
    const json_t *body;       /* or NULL */
    const char *body_text;    /* in place of `body`, if it is text already */
    const char *content_type; /* NULL is JSON */
    const char *accept;       /* NULL is JSON */
    pr_millis timeout;        /* for the whole exchange; 0 is 30 s */
    pr_millis not_after;      /* steady: it is not sent later than this; 0 is no limit */
    pr_millis stream_time;    /* if set, it replaces `timeout` once a 2xx reply has begun */
    bool resumable;           /* the client may end the stream early, as if the server had */
    bool bulky;               /* the reply may be large, and is worth compressing */
    const char *pool; /* exchanges with the same name share a connection; NULL for short calls */
    /* Optional. Takes the body of a 2xx reply piece by piece, in place of `reply->body`. Returning
     * false ends the exchange, with status 0. */
    bool (*data)(void *context, const char *bytes, size_t length);
    void (*opened)(void *context); /* optional: the headers of a 2xx reply are in */
    void (*done)(void *context, const struct pr_api_reply *reply);
    void *context;
};

/* `done` is called once, from the loop, and from then on the handle is gone. Any callback may send
 * and cancel exchanges. */
struct pr_exchange *pr_client_send(struct pr_client *client, const struct pr_api_request *request);

/* No more callbacks come. The server may still act on the request. May be NULL. */
void pr_exchange_cancel(struct pr_exchange *exchange);

static inline bool pr_api_succeeded(const struct pr_api_reply *reply)
{
    return reply->status >= 200 && reply->status < 300;
}

/* Whether the failure is one that any other request would meet too. */
static inline bool pr_api_is_cut_off(const struct pr_api_reply *reply)
{
    return reply->status == 0 || reply->status == PR_HTTP_UNAUTHORIZED;
}

/* A new reference to the body of a 2xx reply, or NULL if there is none or it is not JSON. */
json_t *pr_api_json(const struct pr_api_reply *reply);

/* "/apis/GROUP/VERSION/namespaces/NAMESPACE/PLURAL/NAME", each part escaped. The core group is "".
 * The namespace and the name may be NULL or "". The caller frees it. */
char *pr_api_path(const char *group, const char *version, const char *namespace_name,
                  const char *plural, const char *name);

/* Appends "?key=value" or "&key=value", with the value escaped. */
void pr_api_add_query(struct pr_buffer *path, const char *key, const char *value);
void pr_api_add_escaped(struct pr_buffer *out, const char *text);

/* Leaves replies and watch events unread for a moment, so that they are then handled together. */
void pr_client_rest(struct pr_client *client, pr_millis time);

#endif
