#include "daemon/handover/state.h"

#include "base/allocate.h"
#include "base/embedded.h"

#include <openssl/evp.h>

#define MAGIC "grdstate"

extern const struct embedded_file state_files[];

static void add_up(unsigned char *checksum, const char *text, size_t text_size, const char *data,
                   size_t data_size)
{
    EVP_MD_CTX *context = allocated(EVP_MD_CTX_new());
    while (!EVP_DigestInit(context, EVP_sha256())) {
        allocate_make_room(); // nothing else makes it fail
    }
    EVP_DigestUpdate(context, text, text_size);
    EVP_DigestUpdate(context, data, data_size);
    EVP_DigestFinal(context, checksum, NULL);
    EVP_MD_CTX_free(context);
}

struct state_header state_make_header(const struct buffer *text, const struct buffer *data)
{
    struct state_header header = {
        .version = STATE_VERSION, .text_size = text->size, .data_size = data->size};
    memcpy(header.magic, MAGIC, sizeof(header.magic));
    add_up(header.checksum, text->data, text->size, data->data, data->size);
    return header;
}

bool state_check_version(uint64_t version, struct error *error)
{
    return (version >= STATE_OLDEST_VERSION && version <= STATE_VERSION) ||
           FAIL(error, ERROR_UNSUPPORTED,
                "grd " GRD_VERSION " reads state of versions %d to %d, and not %ju",
                STATE_OLDEST_VERSION, STATE_VERSION, version);
}

bool state_open(struct state *state, char *bytes, size_t size, struct error *error)
{
    struct state_header header;
    if (size < sizeof(header) || memcmp(bytes, MAGIC, sizeof(header.magic)) != 0) {
        return FAIL(error, ERROR_FAILED, "it is no state of grd's");
    }
    memcpy(&header, bytes, sizeof(header));
    if (!state_check_version(header.version, error)) {
        return false;
    }
    size -= sizeof(header);
    if (header.text_size > size || header.data_size != size - header.text_size) {
        return FAIL(error, ERROR_FAILED, "its size is wrong");
    }
    *state = (struct state){
        .text = bytes + sizeof(header),
        .text_size = header.text_size,
        .data = bytes + sizeof(header) + header.text_size,
        .data_size = header.data_size,
    };
    unsigned char checksum[sizeof(header.checksum)];
    add_up(checksum, state->text, state->text_size, state->data, state->data_size);
    if (memcmp(checksum, header.checksum, sizeof(checksum)) != 0) {
        return FAIL(error, ERROR_FAILED, "its checksum is wrong");
    }
    state->description = allocated(cJSON_Parse(state_files[0].text));
    state->rule = rule_create(state->description, json_get(state->description, "definitions"));
    return true;
}

void state_close(struct state *state)
{
    parser_fini(&state->parser);
    rule_destroy(state->rule);
    cJSON_Delete(state->description);
}

const cJSON *state_next(struct state *state, struct error *error)
{
    char *line = state->text;
    const char *end = memchr(line, '\n', state->text_size);
    size_t size = end ? (size_t)(end - line) + 1 : state->text_size;
    state->text += size;
    state->text_size -= size;
    parser_clear(&state->parser);
    const cJSON *record = parser_read(&state->parser, line, size, error);
    bool is_good = record && rule_check(state->rule, record, error) &&
                   (cJSON_GetArraySize(record) == 1 ||
                    FAIL(error, ERROR_FAILED, "it must be of exactly one kind"));
    if (!is_good) {
        error_prefix(error, "record %zu: ", state->record_count);
        return NULL;
    }
    state->record_count++;
    return record->child;
}

const char *state_bytes(const struct state *state, const cJSON *field, size_t *size)
{
    uint64_t offset = (uint64_t)field->child->valuedouble;
    *size = (size_t)field->child->next->valuedouble;
    return offset <= state->data_size && *size <= state->data_size - offset ? state->data + offset
                                                                            : NULL;
}
