// The state of a restart. The input is its text, a NUL and its data, and gets a header that fits,
// so that the records are reached. It is also tried as a whole file.
#include "daemon/handover/state.h"

#include "daemon/compile/archive.h"
#include "tests/fuzz/fuzz.h"

static void check_bytes(const struct state *state, const cJSON *field)
{
    size_t size = 0;
    const char *bytes = state_bytes(state, field, &size);
    CHECK(!bytes || (bytes >= state->data && size <= state->data_size &&
                     bytes + size <= state->data + state->data_size),
          "a record's bytes lie outside the data");
    struct build_outcome outcome = {0};
    if (bytes && strcmp(field->string, "archive") == 0) {
        char *archive = allocate_copy(bytes, size);
        archive_read_outcome(archive, size, &outcome);
        free(archive);
    }
    build_outcome_fini(&outcome);
}

static void read_file(char *bytes, size_t size)
{
    static const char *const byte_fields[] = {"archive", "data", "json", "payload"};
    struct state state;
    struct error error = {0};
    if (!state_open(&state, bytes, size, &error)) {
        check_refusal(&error);
        return;
    }
    // The daemon would stop at a bad record, but the rest may have more to show.
    while (state_has_more(&state)) {
        error = (struct error){0};
        const cJSON *record = state_next(&state, &error);
        if (!record) {
            check_refusal(&error);
        }
        CHECK(!record || (cJSON_IsObject(record) && record->string), "a record has no kind");
        for (size_t i = 0; i < COUNT_OF(byte_fields); i++) {
            if (json_get(record, byte_fields[i])) {
                check_bytes(&state, json_get(record, byte_fields[i]));
            }
        }
    }
    state_close(&state);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    char *file = allocate_copy(data, size);
    read_file(file, size);
    free(file);

    struct buffer text = {.data = (char *)data, .size = strnlen(data, size)};
    size_t start = min_u64(text.size + 1, size);
    struct buffer rest = {.data = (char *)data + start, .size = size - start};
    struct state_header header = state_make_header(&text, &rest);
    size_t file_size = sizeof(header) + text.size + rest.size;
    file = allocate(file_size);
    memcpy(mempcpy(mempcpy(file, &header, sizeof(header)), text.data, text.size), rest.data,
           rest.size);
    read_file(file, file_size);
    free(file);
    return 0;
}
