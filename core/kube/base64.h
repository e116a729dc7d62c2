/* Standard base64, for the PEM text in a kubeconfig. The caller frees each result. */
#ifndef PR_KUBE_BASE64_H
#define PR_KUBE_BASE64_H

char *pr_base64_encode(const char *text);

/* White space is skipped. NULL if it is not base64, or if the result is not text. */
char *pr_base64_decode(const char *encoded);

#endif
