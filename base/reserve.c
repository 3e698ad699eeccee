#include "base/reserve.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
// From malloc() rather than mmap(), so that they can be had again from a heap that does not shrink.
// They are never touched.
static void *pieces[RESERVE_PIECES];
static atomic_size_t piece_count; // changes under the lock

bool reserve_fill(void)
{
    if (piece_count == RESERVE_PIECES) {
        return true;
    }
    pthread_mutex_lock(&lock);
    while (piece_count < RESERVE_PIECES && (pieces[piece_count] = malloc(RESERVE_PIECE_SIZE))) {
        piece_count++;
    }
    bool is_whole = piece_count == RESERVE_PIECES;
    pthread_mutex_unlock(&lock);
    return is_whole;
}

static bool give_piece(size_t keep_count)
{
    pthread_mutex_lock(&lock);
    bool has_one = piece_count > keep_count;
    if (has_one) {
        free(pieces[--piece_count]);
    }
    pthread_mutex_unlock(&lock);
    return has_one;
}

bool reserve_spend(void)
{
    return give_piece(0);
}

void *reserve_realloc(void *memory, size_t size)
{
    do {
        void *moved = realloc(memory, size);
        if (moved) {
            return moved;
        }
    } while (size && size <= RESERVE_PIECE_SIZE && give_piece(RESERVE_PIECES / 2));
    return NULL;
}

bool reserve_is_low(void)
{
    return !reserve_fill() && piece_count <= RESERVE_PIECES / 2;
}
