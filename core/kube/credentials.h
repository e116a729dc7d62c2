/* Keeps the secrets of a pr_access current: files are read again, exec plugins run again. */
#ifndef PR_KUBE_CREDENTIALS_H
#define PR_KUBE_CREDENTIALS_H

#include "kube/access.h"
#include "os/process.h"

enum pr_credentials_state {
    PR_CREDENTIALS_READY,
    PR_CREDENTIALS_COMING,
    PR_CREDENTIALS_FAILED,
};

/* Set the first two fields, and leave the rest zero. */
struct pr_credentials {
    struct pr_access *access;
    struct event *wake;  /* fired when it is worth asking again */
    unsigned generation; /* rises with each renewal */
    pr_millis good_until;
    pr_millis next_run;
    unsigned failures;
    struct pr_error failure;
    struct pr_process *plugin;
};

/* Starts a renewal if one is due. */
enum pr_credentials_state pr_credentials_check(struct pr_credentials *credentials);

/* The server did not accept those of this generation. */
void pr_credentials_refused(struct pr_credentials *credentials, unsigned generation);
void pr_credentials_stop(struct pr_credentials *credentials);

#endif
