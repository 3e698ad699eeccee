#include "daemon/handover/saver.h"

#include "base/allocate.h"
#include "base/hash.h"

struct saved {
    const void *thing;
    uint64_t number;
    UT_hash_handle hh;
};

uint64_t saver_find(const struct saver *saver, const void *thing)
{
    struct saved *saved = NULL;
    HASH_FIND_PTR(saver->saved, &thing, saved);
    return saved ? saved->number : 0;
}

struct buffer *saver_begin(struct saver *saver, const char *kind)
{
    saver->line.size = 0;
    json_begin_object(&saver->line, NULL);
    json_begin_object(&saver->line, kind);
    return &saver->line;
}

uint64_t saver_end(struct saver *saver, const void *thing)
{
    buffer_append_string(&saver->line, "}}\n");
    buffer_append(&saver->text, saver->line.data, saver->line.size);
    saver->text.failed |= saver->line.failed;
    if (thing) {
        struct saved *saved = allocate(sizeof(*saved));
        saved->thing = thing;
        saved->number = saver->record_count;
        HASH_ADD_PTR(saver->saved, thing, saved);
    }
    return saver->record_count++;
}

struct buffer *saver_begin_request(struct saver *saver, const char *kind,
                                   const struct client *client, uint64_t id, bool is_quiet)
{
    struct buffer *out = saver_begin(saver, kind);
    json_put_unsigned(out, "client", saver_find(saver, client));
    json_put_unsigned(out, "id", id);
    save_flag(saver, "quiet", is_quiet);
    return out;
}

void save_flag(struct saver *saver, const char *key, bool value)
{
    if (value) {
        json_put_flag(&saver->line, key, true);
    }
}

void save_time(struct saver *saver, const char *key, uint64_t time_ns)
{
    json_put_unsigned(&saver->line, key, time_ns / NS_PER_US);
}

void save_three(struct saver *saver, const char *key, uint64_t first, uint64_t second,
                uint64_t third)
{
    json_begin_array(&saver->line, key);
    json_put_unsigned(&saver->line, NULL, first);
    json_put_unsigned(&saver->line, NULL, second);
    json_put_unsigned(&saver->line, NULL, third);
    json_end_array(&saver->line);
}

void save_bytes(struct saver *saver, const char *key, const void *bytes, size_t size)
{
    json_begin_array(&saver->line, key);
    json_put_unsigned(&saver->line, NULL, saver->data.size);
    json_put_unsigned(&saver->line, NULL, size);
    json_end_array(&saver->line);
    buffer_append(&saver->data, bytes, size);
}

void save_descriptor(struct saver *saver, const char *key, int descriptor)
{
    json_put_unsigned(&saver->line, key, (uint64_t)descriptor);
    buffer_append(&saver->descriptors, &descriptor, sizeof(descriptor));
}

void save_error(struct saver *saver, const char *key, const struct error *error)
{
    if (error) {
        json_begin_object(&saver->line, key);
        json_put_string(&saver->line, "code", error_code_name(error->code));
        json_put_string(&saver->line, "message", error->message);
        json_end_object(&saver->line);
    }
}
