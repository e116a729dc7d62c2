#include "kube/base64.h"

#include <limits.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* OpenSSL counts in ints. */
static int length_of(const char *text)
{
    size_t length = strlen(text);

    if (length > INT_MAX / 2)
        pr_out_of_memory();
    return (int)length;
}

char *pr_base64_encode(const char *text)
{
    int length = length_of(text);
    unsigned char *encoded = pr_alloc((size_t)EVP_ENCODE_LENGTH(length));

    (void)EVP_EncodeBlock(encoded, (const unsigned char *)text, length);
    return (char *)encoded;
}

char *pr_base64_decode(const char *encoded)
{
    int length = length_of(encoded), head = 0, tail = 0;
    unsigned char *text = pr_alloc((size_t)EVP_DECODE_LENGTH(length));
    EVP_ENCODE_CTX *context = EVP_ENCODE_CTX_new();

    if (!context)
        pr_out_of_memory();
    EVP_DecodeInit(context);
    if (EVP_DecodeUpdate(context, text, &head, (const unsigned char *)encoded, length) < 0 ||
        EVP_DecodeFinal(context, text + head, &tail) < 0 ||
        memchr(text, '\0', (size_t)head + (size_t)tail)) {
        free(text);
        text = NULL;
    }
    EVP_ENCODE_CTX_free(context);
    return (char *)text;
}
