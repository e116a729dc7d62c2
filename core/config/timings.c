/* The section `timings`. */
#include "config/sections.h"
#include "kube/client.h"

static int check(const struct pr_section *section, const struct pr_timings *timings)
{
    const struct pr_lease_timing *lease = &timings->lease;

    if (lease->duration % PR_SECOND || lease->duration > PR_HOUR)
        return pr_section_fail(section, "lease_duration", "must be whole seconds, up to 1h");
    if (lease->renew_deadline >= lease->duration)
        return pr_section_fail(
            section, "renew_deadline", "renew_deadline (%s) must be less than lease_duration (%s)",
            pr_duration_text(lease->renew_deadline).text, pr_duration_text(lease->duration).text);
    if (lease->retry_period < PR_SECOND / 10 || lease->retry_period > lease->renew_deadline / 2)
        return pr_section_fail(
            section, "retry_period",
            "retry_period (%s) must be from 100ms to half of renew_deadline (%s)",
            pr_duration_text(lease->retry_period).text,
            pr_duration_text(lease->renew_deadline).text);
    if (timings->silence_limit < PR_SECOND || timings->silence_limit > PR_HOUR)
        return pr_section_fail(section, "silence_limit", "must be from 1s to 1h");
    return 0;
}

int pr_config_read_timings(const struct pr_section *root, struct pr_timings *timings)
{
    struct pr_lease_timing *lease = &timings->lease;
    struct pr_section section;

    *timings = (struct pr_timings){
        .lease = { 15 * PR_SECOND, 10 * PR_SECOND, 2 * PR_SECOND },
        .silence_limit = PR_DEFAULT_SILENCE_LIMIT,
    };
    if (pr_section_child(root, "timings", &section) < 0 ||
        pr_section_allow(&section, PR_WORDS("lease_duration", "renew_deadline", "retry_period",
                                            "silence_limit")) < 0 ||
        pr_section_positive_duration(&section, "lease_duration", &lease->duration) < 0 ||
        pr_section_positive_duration(&section, "renew_deadline", &lease->renew_deadline) < 0 ||
        pr_section_duration(&section, "retry_period", &lease->retry_period) < 0 ||
        pr_section_positive_duration(&section, "silence_limit", &timings->silence_limit) < 0)
        return -1;
    return check(&section, timings);
}
