/* A plugin that does whatever the test that loaded it has put into `puppet`. */
#include <provreq/plugin.h>

struct provreq_plugin puppet;

static int init(const struct provreq_host *host, provreq_class *cls, void **state)
{
    return puppet.init ? puppet.init(host, cls, state) : PROVREQ_OK;
}

static void fini(void *state)
{
    if (puppet.fini)
        puppet.fini(state);
}

static int filter(const struct provreq_host *host, provreq_call *call, void *state)
{
    return puppet.filter ? puppet.filter(host, call, state) : PROVREQ_OK;
}

static int book(const struct provreq_host *host, provreq_call *call, void *state)
{
    if (puppet.book)
        return puppet.book(host, call, state);
    return host->grow(call, PROVREQ_WHOLE) == PROVREQ_OK ? PROVREQ_GRANTED : PROVREQ_REFUSED;
}

static int expire(const struct provreq_host *host, provreq_call *call, void *state, int ending)
{
    return puppet.expire ? puppet.expire(host, call, state, ending) : PROVREQ_OK;
}

const struct provreq_plugin provreq_descriptor = {
    .abi = PROVREQ_ABI,
    .name = "puppet",
    .init = init,
    .fini = fini,
    .filter = filter,
    .book = book,
    .expire = expire,
};
