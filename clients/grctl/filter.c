#include "clients/grctl/filter.h"

#include "clients/grctl/units.h"

#include <inttypes.h>

bool filter_read(struct filter *filter, struct grctl *grctl)
{
    const char *count = grctl->options[OPTION_COUNT];
    const char *client = grctl->options[OPTION_CLIENT];
    filter->has_client = client;
    if ((count && !read_number(grctl, "--count", count, 1, &filter->count)) ||
        (client && !read_number(grctl, "--client", client, 0, &filter->client))) {
        return false;
    }
    return filter->count <= filter->max_count ||
           grctl_fail(grctl, EXIT_USAGE, "--count can be at most %" PRIu64, filter->max_count);
}

struct buffer filter_members(const struct filter *filter)
{
    struct buffer members = {0};
    json_put_unsigned(&members, "limit", filter->count);
    if (filter->has_client) {
        json_put_unsigned(&members, "client", filter->client);
    }
    return members;
}
