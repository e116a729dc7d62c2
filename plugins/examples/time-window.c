/* time-window: books free room only between two times of day. Outside them a request waits, and
 * holds nothing. No booking outlasts the window.
 *
 *     options = { opens = "22h"; closes = "6h"; };   # after midnight UTC; these are the defaults
 */
#include <stdlib.h>

#include <provreq/plugin.h>

#define MINUTE ((provreq_millis)60 * 1000)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

struct window {
    provreq_millis opens;
    provreq_millis closes;
};

static int init(const struct provreq_host *host, provreq_class *cls, void **state)
{
    struct window window = { 22 * HOUR, 6 * HOUR };

    host->option_duration(cls, "opens", &window.opens);
    host->option_duration(cls, "closes", &window.closes);
    if (window.opens >= DAY || window.closes >= DAY)
        return host->reject(cls, window.opens >= DAY ? "opens" : "closes", "must be under 24h");
    if (window.opens == window.closes)
        return host->reject(cls, "closes", "must differ from opens");
    *state = malloc(sizeof window);
    if (!*state)
        return host->reject(cls, NULL, "out of memory");
    *(struct window *)*state = window;
    return PROVREQ_OK;
}

/* More than 0, and at most a day. */
static provreq_millis wait_for(provreq_millis time_of_day, provreq_millis now)
{
    return DAY - (now + DAY - time_of_day) % DAY;
}

static int book(const struct provreq_host *host, provreq_call *call, void *state)
{
    const struct window *window = state;
    provreq_millis now = host->now(call);
    provreq_millis to_opening = wait_for(window->opens, now);
    provreq_millis to_closing = wait_for(window->closes, now);

    if (to_opening < to_closing) {
        host->call_again_at(call, now + to_opening);
        host->set_reason(call, "OutsideWindow");
        host->set_message(call, "Waiting until %02d:%02d UTC.", (int)(window->opens / HOUR),
                          (int)(window->opens % HOUR / MINUTE));
        return PROVREQ_PENDING;
    }
    if (host->booking_time(call) > to_closing)
        host->set_booking_time(call, to_closing);
    return host->place(call, PROVREQ_WHOLE) == PROVREQ_OK ? PROVREQ_GRANTED : PROVREQ_REFUSED;
}

const struct provreq_plugin provreq_descriptor = {
    .abi = PROVREQ_ABI,
    .name = "time-window",
    .summary = "Books free room between two times of day",
    .init = init,
    .fini = free,
    .book = book,
};
