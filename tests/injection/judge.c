#include "tests/injection/judge.h"

#include "tests/sim/check.h"

struct outcome {
    bool is_answered;
    enum error_code code;
    size_t value_count;
    int32_t values[CELL_LENGTH];
};

struct hearing {
    enum actor actor;
    struct outcome outcomes[PROGRAM_MAX_STEPS];
};

struct model {
    int32_t values[CELL_COUNT][CELL_LENGTH];
    bool is_unknown[CELL_COUNT];
};

static size_t find_step(enum actor actor, uint64_t id)
{
    for (size_t i = 0; i < program_length; i++) {
        if (program[i].members && program[i].actor == actor && program[i].id == id) {
            return i;
        }
    }
    CHECK(false, "client %d got a reply to nothing that it had asked", actor);
}

static void hear(void *context, const cJSON *object, const char *payload, size_t size)
{
    struct hearing *hearing = context;
    if (json_get(object, "event")) {
        return;
    }
    size_t index = find_step(hearing->actor, json_get_unsigned(object, "id", UINT64_MAX));
    struct outcome *outcome = &hearing->outcomes[index];
    const cJSON *error = json_get(object, "error");
    CHECK(!outcome->is_answered, "a second reply to %s", program[index].members);
    outcome->is_answered = true;
    outcome->code = error_code_parse(json_get_string(error, "code", ""));
    CHECK(json_get_flag(object, "ok") || (outcome->code && *json_get_string(error, "message", "")),
          "neither success nor a clear error for %s", program[index].members);

    const cJSON *values = json_get(object, "values");
    CHECK(size <= sizeof(outcome->values) && cJSON_GetArraySize(values) <= CELL_LENGTH,
          "too many values for %s", program[index].members);
    if (payload) {
        memcpy(outcome->values, payload, size);
        outcome->value_count = size / sizeof(int32_t);
    }
    const cJSON *value = NULL;
    cJSON_ArrayForEach(value, values) {
        outcome->values[outcome->value_count++] = value->valueint;
    }
}

static void apply(struct model *model, const struct step *step)
{
    int32_t *to = model->values[step->to];
    bool is_counted = step->action == ACTION_ADD_COUNTED;
    int32_t amount = step->value + (is_counted ? model->values[COUNTER][0]++ : 0);
    if (step->action == ACTION_SET_ONE) {
        to[1] = step->value;
        return;
    }
    for (size_t i = 0; i < CELL_LENGTH; i++) {
        to[i] = model->values[step->from][i] + amount;
    }
    model->is_unknown[step->to] =
        model->is_unknown[step->from] || (is_counted && model->is_unknown[COUNTER]);
}

static void check_read(const struct model *model, const struct step *step,
                       const struct outcome *outcome)
{
    size_t count = step->from == COUNTER ? 1 : CELL_LENGTH;
    CHECK(outcome->value_count == count, "%zu values for %s", outcome->value_count, step->members);
    for (size_t i = 0; i < count; i++) {
        CHECK(outcome->values[i] == model->values[step->from][i], "%d instead of %d for %s",
              outcome->values[i], model->values[step->from][i], step->members);
    }
}

// A request that failed has changed nothing, or else has spoiled what it changed.
static void replay(struct model *model, const struct step *step, const struct outcome *outcome,
                   struct findings *findings)
{
    if (step->to && !outcome->is_answered) {
        model->is_unknown[step->to] = true;
        model->is_unknown[COUNTER] |= step->action == ACTION_ADD_COUNTED;
    } else if (step->to == BUFFER && outcome->code) {
        model->is_unknown[BUFFER] = true; // as documented, its bytes are not tracked as spoiled
    } else if (step->to && !outcome->code) {
        apply(model, step);
    } else if (step->action == ACTION_READ && outcome->is_answered && !outcome->code &&
               !model->is_unknown[step->from]) {
        check_read(model, step, outcome);
        findings->reads++;
    }
}

void judge(struct stage *stage, struct findings *findings)
{
    struct hearing hearing = {0};
    for (; hearing.actor <= LATECOMER; hearing.actor++) {
        visitor_read(&stage->visitors[hearing.actor], hear, &hearing);
    }
    struct model model = {0};
    for (size_t i = 0; i < program_length; i++) {
        const struct step *step = &program[i];
        const struct outcome *outcome = &hearing.outcomes[i];
        if (!step->members) {
            continue;
        }
        CHECK(outcome->is_answered || stage->visitors[step->actor].is_cut_off, "no reply to %s",
              step->members);
        CHECK(step->actor != LATECOMER || (outcome->is_answered && !outcome->code),
              "the daemon has not recovered for %s", step->members);
        findings->unanswered += !outcome->is_answered;
        findings->surprises += outcome->is_answered && outcome->code != step->expected;
        replay(&model, step, outcome, findings);
    }
}
