// The parser and the schema, on one text message. What the parser takes, cJSON must read alike, and
// any value of any type must survive a round trip.
#include "daemon/api/parser.h"
#include "protocol/schema.h"
#include "protocol/value.h"
#include "tests/fuzz/fuzz.h"

// cJSON cannot read a number of more characters.
#define LONGEST_NUMBER 63

static bool trees_equal(const cJSON *ours, const cJSON *theirs)
{
    for (; ours && theirs; ours = ours->next, theirs = theirs->next) {
        if (ours->type != theirs->type || ours->valuedouble != theirs->valuedouble ||
            (ours->string && strcmp(ours->string, theirs->string) != 0) ||
            (ours->valuestring && strcmp(ours->valuestring, theirs->valuestring) != 0) ||
            !trees_equal(ours->child, theirs->child)) {
            return false;
        }
    }
    return !ours && !theirs;
}

static bool may_have_long_number(const char *text, size_t size)
{
    size_t length = 0;
    for (size_t i = 0; i < size && length <= LONGEST_NUMBER; i++) {
        length = strchr("0123456789+-.eE", text[i]) ? length + 1 : 0;
    }
    return length > LONGEST_NUMBER;
}

static void check_round_trip(const cJSON *value, enum dtype dtype)
{
    struct error error = {0};
    char first[DTYPE_MAX_SIZE] = {0};
    char second[DTYPE_MAX_SIZE] = {0};
    if (!value_parse(value, dtype, first, &error)) {
        check_refusal(&error);
        return;
    }
    struct buffer text = {0};
    struct buffer again = {0};
    value_put(&text, NULL, dtype, first);
    cJSON *written = json_parse(text.data, text.size, &error);
    CHECK(written && value_parse(written, dtype, second, &error), "%s: %s", buffer_string(&text),
          error.message);
    value_put(&again, NULL, dtype, second);
    // The bytes of a NaN may differ.
    CHECK(strcmp(buffer_string(&text), buffer_string(&again)) == 0 &&
              (strstr(text.data, "nan") || memcmp(first, second, sizeof(first)) == 0),
          "the %s %s comes back as %s", dtype_name(dtype), text.data, again.data);
    cJSON_Delete(written);
    buffer_fini(&text);
    buffer_fini(&again);
}

static void check_request(const struct schema *schema, const cJSON *request, bool has_payload)
{
    struct error error = {0};
    uint64_t id = 0;
    enum operation operation = OPERATION_COUNT;
    if (schema_read_id(request, &id, &error) &&
        schema_check_request(schema, request, has_payload, &operation, &error)) {
        CHECK(id <= JSON_MAX_INTEGER && operation < OPERATION_COUNT &&
                  strcmp(json_get_string(request, "op", ""), operation_name(operation)) == 0,
              "a request has passed as another");
    } else {
        check_refusal(&error);
    }
    const cJSON *value = json_get(request, "value");
#define X(constant, name, size, kind) check_round_trip(value, DTYPE_##constant);
    if (value) {
        PROTOCOL_TYPES(X)
    }
#undef X
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    static struct schema *schema;
    static struct parser parser;
    schema = schema ? schema : schema_create();
    struct error error = {0};
    char *text = allocate_copy(data, size);
    const cJSON *json = parser_read(&parser, text, size, &error);
    if (!json) {
        check_refusal(&error);
    } else if (cJSON_IsObject(json) || cJSON_IsArray(json)) {
        cJSON *theirs = cJSON_ParseWithLength(data, size);
        CHECK(trees_equal(json, theirs) || may_have_long_number(data, size), "cJSON differs");
        cJSON_Delete(theirs);
    }
    bool is_batch = json && json->type == cJSON_Array;
    for (const cJSON *item = is_batch ? json->child : json; item; item = item->next) {
        check_request(schema, item, false);
        check_request(schema, item, true);
    }
    parser_clear(&parser);
    free(text);
    return 0;
}
