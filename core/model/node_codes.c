/* Dictionary encoding of the nodes' values of a label, or their taints: small numbers in one array.
 * An array is made when it is first asked for, and then follows each change to a node. */
#include <stdlib.h>

#include "base/intern.h"
#include "base/slab.h"
#include "model/private.h"

enum {
    SPARE_CODES = 16
};

/* A value is only compared, never read, so it does no harm when its address is used again. */
struct code {
    const char *value;
    uint32_t number;
};

struct pr_code_book {
    const char *key; /* interned; NULL for taints */
    uint32_t *by_node;
    struct pr_table codes;
    size_t most_codes; /* values that are gone keep their codes, so past this it starts afresh */
};

static uint32_t hash_value(const char *value)
{
    return (uint32_t)pr_hash_mix(0, (uintptr_t)value);
}

static uint32_t hash_code(const void *code)
{
    return hash_value(((const struct code *)code)->value);
}

static bool has_value(const void *code, const void *value)
{
    return ((const struct code *)code)->value == value;
}

static uint32_t number_of(struct pr_code_book *book, const struct pr_node *node)
{
    const char *value = book->key ? pr_labels_get(node->labels, book->key) : node->taint_set;

    if (!value)
        return 0;
    struct code *code = pr_table_find(&book->codes, hash_value(value), has_value, value);
    if (!code) {
        code = pr_slab_alloc(sizeof *code);
        *code = (struct code){ value, (uint32_t)book->codes.count + 1 };
        pr_table_add(&book->codes, code);
    }
    return code->number;
}

static struct pr_code_book *create_book(const struct pr_cluster *cluster, const char *key)
{
    struct pr_code_book *book = pr_alloc(sizeof *book);

    book->key = pr_intern_again(key);
    book->codes.hash = hash_code;
    book->by_node = pr_alloc_array(cluster->books->node_capacity, sizeof *book->by_node);
    for (size_t id = 0; id < cluster->node_limit; id++)
        book->by_node[id] = number_of(book, &cluster->nodes[id]);
    book->most_codes = 2 * book->codes.count + SPARE_CODES;
    return book;
}

static void drop_book(struct pr_cluster_books *books, size_t at)
{
    struct pr_code_book *book = books->code_books[at];

    for (size_t i = 0; i < book->codes.size; i++)
        if (book->codes.slots[i])
            pr_slab_free(book->codes.slots[i], sizeof(struct code));
    pr_table_free(&book->codes);
    pr_unintern(book->key);
    free(book->by_node);
    free(book);
    for (books->code_book_count--; at < books->code_book_count; at++)
        books->code_books[at] = books->code_books[at + 1];
}

static struct pr_node_codes codes_of(const struct pr_cluster *cluster, const char *key)
{
    struct pr_cluster_books *books = cluster->books;
    size_t at = 0;

    while (at < books->code_book_count && books->code_books[at]->key != key)
        at++;
    if (at == PR_MAX_CODE_BOOKS)
        drop_book(books, --at);
    if (at == books->code_book_count)
        books->code_books[books->code_book_count++] = create_book(cluster, key);

    struct pr_code_book *book = books->code_books[at];
    for (; at > 0; at--)
        books->code_books[at] = books->code_books[at - 1];
    books->code_books[0] = book;
    return (struct pr_node_codes){ book->by_node, book->codes.count + 1 };
}

struct pr_node_codes pr_cluster_label_codes(const struct pr_cluster *cluster, const char *key)
{
    return codes_of(cluster, key);
}

struct pr_node_codes pr_cluster_taint_codes(const struct pr_cluster *cluster)
{
    return codes_of(cluster, NULL);
}

void pr_node_codes_update(struct pr_cluster *cluster, pr_node_id id)
{
    for (size_t at = cluster->books->code_book_count; at--;) {
        struct pr_code_book *book = cluster->books->code_books[at];

        book->by_node[id] = number_of(book, &cluster->nodes[id]);
        if (book->codes.count > book->most_codes)
            drop_book(cluster->books, at);
    }
}

void pr_node_codes_free(struct pr_cluster *cluster)
{
    while (cluster->books->code_book_count)
        drop_book(cluster->books, cluster->books->code_book_count - 1);
}
