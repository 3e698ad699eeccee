#include "clients/grctl/grctl.h"

#include "base/allocate.h"
#include "base/text.h"
#include "clients/grctl/layout.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void grctl_disconnect(struct grctl *grctl)
{
    grd_close(grctl->client);
    grctl->client = NULL;
    grctl->status = EXIT_DONE;
    buffer_fini(&grctl->complaint);
}

bool grctl_connect(struct grctl *grctl)
{
    struct grd_options options = {
        .address = grctl->options[OPTION_ADDRESS],
        .name = "grctl",
        .flags = GRD_OPTION_PASSIVE,
    };
    return grctl->client || grd_connect(&grctl->client, &options) == 0 || grctl_fail_call(grctl);
}

bool grctl_fail(struct grctl *grctl, enum exit_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = allocate_format_list(format, arguments);
    va_end(arguments);
    grctl->status = status;
    grctl->complaint.size = 0;
    buffer_append_string(&grctl->complaint, text);
    free(text);
    return false;
}

static enum exit_status status_of(enum grd_code code)
{
    switch (code) {
    case GRD_ERROR_CONNECTION:
        return EXIT_UNREACHABLE;
    case GRD_ERROR_UNAUTHORIZED:
    case GRD_ERROR_FORBIDDEN:
        return EXIT_DENIED;
    case GRD_ERROR_NOT_FOUND:
        return EXIT_NOT_FOUND;
    default:
        return EXIT_REFUSED;
    }
}

bool grctl_fail_call(struct grctl *grctl)
{
    const struct grd_error *error = grd_last_error(grctl->client);
    return grctl_fail(grctl, status_of(error->code), "%s", error->message);
}

void grctl_list_choice(struct grctl *grctl, size_t index, const char *choice)
{
    buffer_format(&grctl->complaint, "%s %s", index ? "," : "; choose from", choice);
}

cJSON *grctl_ask(struct grctl *grctl, const char *operation, struct buffer *members)
{
    char *fields = allocate_format("{%s}", members ? buffer_string(members) : "");
    bool is_answered =
        grctl_connect(grctl) &&
        (grd_request(grctl->client, operation, fields, GRD_WAIT) >= 0 || grctl_fail_call(grctl));
    free(fields);
    if (members) {
        buffer_fini(members);
    }
    if (!is_answered) {
        return NULL;
    }
    cJSON *reply = allocated(cJSON_Parse(grd_reply(grctl->client)));
    cJSON_DeleteItemFromObjectCaseSensitive(reply, "id");
    cJSON_DeleteItemFromObjectCaseSensitive(reply, "ok");
    return reply;
}

// JSON may hold the controls from DEL on as they are, and terminals act on them.
static void print_json(struct buffer *out, const cJSON *reply)
{
    char *json = allocated(cJSON_PrintUnformatted(reply));
    for (const char *at = json, *end = json + strlen(json); at < end;) {
        size_t length = max_u64(text_character_size(at, (size_t)(end - at)), 1);
        uint32_t point = text_code_point(at, length);
        if (!text_is_control(point)) {
            buffer_append(out, at, length);
        } else if (point <= 0xffff) {
            buffer_format(out, "\\u%04x", point);
        } else {
            point -= 0x10000;
            buffer_format(out, "\\u%04x\\u%04x", 0xd800 + (point >> 10), 0xdc00 + (point & 0x3ff));
        }
        at += length;
    }
    buffer_append_string(out, "\n");
    cJSON_free(json);
}

bool grctl_show(struct grctl *grctl, cJSON *reply, printer *print)
{
    if (!reply) {
        return false;
    }
    struct buffer out = {0};
    if (grctl->options[OPTION_JSON]) {
        print_json(&out, reply);
    } else if (print) {
        print(&out, reply);
    }
    cJSON_Delete(reply);
    return grctl_write(grctl, &out);
}

bool grctl_write(struct grctl *grctl, struct buffer *text)
{
    errno = ENOMEM;
    bool is_written =
        !text->failed && fputs(buffer_string(text), stdout) >= 0 && fflush(stdout) == 0;
    if (!is_written) {
        grctl_fail(grctl, EXIT_REFUSED, "cannot write the output: %s", strerror(errno));
    }
    buffer_fini(text);
    return is_written;
}

void grctl_remark(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = allocate_format_list(format, arguments);
    va_end(arguments);
    struct buffer line = {0};
    struct buffer lines = {0};
    buffer_append_string(&line, "grctl: ");
    text_append_printable(&line, text);
    layout_wrap(&lines, buffer_string(&line), 0, layout_room(STDERR_FILENO).columns);
    fprintf(stderr, "%s\n", buffer_string(&lines));
    buffer_fini(&lines);
    buffer_fini(&line);
    free(text);
}

cJSON *reply_keep(cJSON *reply, const char *const *keys)
{
    for (cJSON *member = reply ? reply->child : NULL, *next; member; member = next) {
        next = member->next;
        const char *const *key = keys;
        while (*key && strcmp(*key, member->string) != 0) {
            key++;
        }
        if (!*key) {
            cJSON_Delete(cJSON_DetachItemViaPointer(reply, member));
        }
    }
    return reply;
}
