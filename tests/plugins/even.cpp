// A plugin in C++: it books an even number of pods, on nodes whose names are in its options.
#include <exception>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>

#include <provreq/plugin.h>

namespace
{

using Names = std::set<std::string>;

int init(const provreq_host *host, provreq_class *cls, void **state) noexcept
{
    auto names = std::make_unique<Names>();

    for (size_t i = 0; const char *path = host->option_member(cls, "nodes", i); i++) {
        const char *name = "";

        host->option_text(cls, path, &name);
        names->insert(name);
    }
    *state = names.release();
    return PROVREQ_OK;
}

int filter(const provreq_host *host, provreq_call *call, void *state) noexcept
{
    auto listed = [](const provreq_host *h, provreq_call *c, provreq_node node, const void *data) {
        return int32_t((*static_cast<const Names *const *>(data))->count(h->node_name(c, node)));
    };

    return host->narrow(call, listed, &state, sizeof state);
}

int book(const provreq_host *host, provreq_call *call, void *) noexcept
{
    try {
        if (int64_t count = host->pod_set(call, 0)->count; count % 2 != 0)
            throw std::domain_error(std::to_string(count) + " is odd");
    } catch (const std::exception &error) {
        host->set_message(call, "%s", error.what());
        return PROVREQ_FAILED;
    }
    return host->place(call, PROVREQ_WHOLE) == PROVREQ_OK ? PROVREQ_GRANTED : PROVREQ_REFUSED;
}

} // namespace

const provreq_plugin provreq_descriptor = {
    PROVREQ_ABI, "even", nullptr, init, [](void *state) { delete static_cast<Names *>(state); },
    filter,      book,   nullptr,
};
