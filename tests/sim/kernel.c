#include "tests/sim/kernel.h"

#include "tests/sim/random.h"

static uint64_t bytes_hash(const unsigned char *bytes, uint64_t size, uint64_t hash)
{
    for (uint64_t word = 0; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        hash = random_next(&(struct random){hash ^ word});
    }
    while (size--) {
        hash = random_next(&(struct random){hash ^ *bytes++});
    }
    return hash;
}

void kernel_run(const struct kernel_call *call)
{
    const struct operand *end = call->operands + call->operand_count;
    uint64_t hash = call->salt;
    for (const struct operand *operand = call->operands; operand < end; operand++) {
        if (operand->access & ACCESS_IN) {
            hash = bytes_hash(bytes_at(operand->address), operand->size, hash);
        }
    }
    for (const struct operand *operand = call->operands; operand < end; operand++) {
        if (operand->access & ACCESS_OUT) {
            bytes_scramble(bytes_at(operand->address), operand->size, hash++);
        }
    }
}

void bytes_scramble(unsigned char *bytes, uint64_t size, uint64_t seed)
{
    // A period that divides no piece's size, so that a misplaced piece shows.
    uint64_t words[31];
    struct random random = {seed};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        words[i] = random_next(&random);
    }
    bytes_repeat(bytes, size, (const unsigned char *)words, sizeof(words));
}

void bytes_repeat(unsigned char *bytes, uint64_t size, const unsigned char *pattern,
                  unsigned pattern_size)
{
    memcpy(bytes, pattern, min_u64(size, pattern_size));
    for (uint64_t done = pattern_size; done < size; done *= 2) {
        memcpy(bytes + done, bytes, min_u64(done, size - done));
    }
}
