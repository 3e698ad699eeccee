// `grctl restart` and `grctl drain`. The daemon replies to each once it is done.
#include "base/text.h"
#include "clients/grctl/commands.h"
#include "clients/grctl/units.h"

#include <inttypes.h>

static void print_restart(struct buffer *out, const cJSON *reply)
{
    buffer_append_string(out, "Restarted: grd ");
    text_append_printable(out, text_of(reply, "version"));
    buffer_append_string(out, " is serving.\n");
}

bool run_restart(struct grctl *grctl)
{
    return grctl_show(grctl, grctl_ask(grctl, "restart", NULL), print_restart);
}

static void print_drain(struct buffer *out, const cJSON *reply)
{
    uint64_t count = number_of(reply, "clients");
    buffer_format(out, "grd is stopping: %" PRIu64 " %s cut off.\n", count,
                  count == 1 ? "client was" : "clients were");
}

bool run_drain(struct grctl *grctl)
{
    struct buffer members = {0};
    if (grctl->word_count) {
        uint64_t timeout_ms;
        if (!read_duration(grctl, "TIME", grctl->words[0], 0, &timeout_ms)) {
            return false;
        }
        json_put_unsigned(&members, "timeout_ms", timeout_ms);
    }
    return grctl_show(grctl, grctl_ask(grctl, "drain", &members), print_drain);
}
