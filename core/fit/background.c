#include "fit/background.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/table.h"

void pr_save_number(struct pr_buffer *output, int64_t number)
{
    pr_buffer_add(output, &number, sizeof number);
}

void pr_save_text(struct pr_buffer *output, const char *text)
{
    pr_buffer_add(output, text, strlen(text) + 1);
}

int64_t pr_load_number(const char **saved)
{
    int64_t number;

    memcpy(&number, *saved, sizeof number);
    *saved += sizeof number;
    return number;
}

const char *pr_load_text(const char **saved)
{
    const char *text = *saved;

    *saved += strlen(text) + 1;
    return text;
}

void pr_background_store(struct pr_background *background, uint64_t key, const char *bytes,
                         size_t length)
{
    PR_APPEND(background->results, background->result_count) =
        (struct pr_search_result){ key, pr_copy_array(bytes, length, 1), 0 };
}

void pr_background_clear(struct pr_background *background)
{
    while (background->result_count)
        free(background->results[--background->result_count].bytes);
    free(background->results);
    background->results = NULL;
}

bool pr_is_turn_long(const struct pr_background *background)
{
    const struct pr_budget *budget = background ? &background->budget : NULL;

    return budget && budget->micros(budget->context) - background->began > budget->limit;
}

static uint64_t key_of(const struct pr_resumable *search)
{
    const struct pr_job *job = search->job;
    uint64_t key = pr_hash_mix(search->kind, job->set_count);

    for (size_t set = 0; set < job->set_count; set++)
        key = pr_hash_mix(key, (uint64_t)job->sets[set].count);
    return key;
}

/* Tells apart searches with one key, as a class may place the same pods on other nodes. Never 0. */
static uint64_t digest_of(const struct pr_job *job)
{
    uint64_t digest = pr_hash_mix(pr_stable_hash(job->topology_key ? job->topology_key : ""),
                                  pr_stable_hash(job->topology_value ? job->topology_value : ""));

    for (size_t i = 0; i < job->candidates->word_count; i++)
        digest = pr_hash_mix(digest, job->candidates->words[i]);
    for (size_t set = 0; set < job->set_count; set++)
        if (job->sets[set].count > 0)
            digest = pr_hash_mix(digest, (uintptr_t)job->sets[set].pod_info->footprint);
    return digest | 1;
}

static struct pr_job job_within(const struct pr_resumable *search, struct pr_budget *budget)
{
    struct pr_job job = *search->job;

    job.background = NULL;
    job.budget = budget;
    return job;
}

static void run_to_the_end(void *data, struct pr_buffer *output)
{
    const struct pr_resumable *search = data;
    struct pr_job job = job_within(search, NULL);

    search->run(search->data, &job);
    search->save(search->data, output);
}

/* Returns whether the caller has its answer. Drops a result that cannot be resumed. */
static bool resume(const struct pr_resumable *search, struct pr_search_result *result)
{
    struct pr_background *background = search->job->background;
    struct pr_budget budget = { .context = background->budget.context,
                                .micros = background->budget.micros,
                                .limit = background->budget.limit };
    struct pr_job job = job_within(search, &budget);

    job.checked = result->checked_for == digest_of(&job);
    bool resumed = search->resume(search->data, &job, result->bytes);
    struct pr_buffer output = { 0 };

    if (resumed && (result->checked_for || !search->whole || *search->whole || job.partial ||
                    !pr_is_turn_long(background)))
        return true;
    free(result->bytes);
    if (resumed) {
        search->save(search->data, &output);
        *result = (struct pr_search_result){ result->key, output.data, digest_of(&job) };
        background->budget.resumable = true;
    } else {
        *result = background->results[--background->result_count];
    }
    return false;
}

bool pr_background_search(struct pr_resumable *search)
{
    struct pr_background *background = search->job->background;
    size_t at = 0;

    if (!background) {
        search->run(search->data, search->job);
        return true;
    }
    if (background->deferred)
        return false;
    uint64_t key = key_of(search);

    while (at < background->result_count && background->results[at].key != key)
        at++;
    if (at < background->result_count) {
        if (resume(search, &background->results[at]))
            return true;
    } else {
        struct pr_job job = job_within(search, &background->budget);

        search->run(search->data, &job);
        if (!background->budget.spent)
            return true;
    }
    background->deferred = true;
    /* A search that is filling a cache goes on in a later turn: a child process would lose the
     * cache. */
    if (!background->busy)
        background->start(background, key, background->budget.resumable ? NULL : run_to_the_end,
                          search);
    return false;
}
