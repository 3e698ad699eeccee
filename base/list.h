// An intrusive, circular, doubly linked list. One type serves as the head and as the link inside
// each member. A link that is on no list points at itself.
#pragma once

#include "base/common.h"

struct list {
    struct list *previous;
    struct list *next;
};

static inline void list_init(struct list *list)
{
    list->previous = list;
    list->next = list;
}

static inline bool list_is_empty(const struct list *list)
{
    return list->next == list;
}

// Puts `link` before `position`: at the end of the list, if that is its head.
static inline void list_append(struct list *position, struct list *link)
{
    link->previous = position->previous;
    link->next = position;
    position->previous->next = link;
    position->previous = link;
}

// Does nothing to a link that is on no list.
static inline void list_remove(struct list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

// Takes the first link off a list, or gives NULL.
static inline struct list *list_shift(struct list *list)
{
    struct list *first = list->next;
    if (first == list) {
        return NULL;
    }
    list->next = first->next;
    first->next->previous = list;
    list_init(first);
    return first;
}

// Moves every member of `from` to the end of `to`.
static inline void list_splice(struct list *to, struct list *from)
{
    if (list_is_empty(from)) {
        return;
    }
    from->next->previous = to->previous;
    to->previous->next = from->next;
    from->previous->next = to;
    to->previous = from->previous;
    list_init(from);
}

static inline void *list_member(const struct list *list, const struct list *link, size_t offset)
{
    return link == list || link == NULL ? NULL : (char *)link - offset;
}

// These give a member, or NULL where there is none.
#define list_first(list, type, field) \
    ((type *)list_member(list, (list)->next, offsetof(type, field)))
#define list_last(list, type, field) \
    ((type *)list_member(list, (list)->previous, offsetof(type, field)))
#define list_after(list, item, type, field) \
    ((type *)list_member(list, (item)->field.next, offsetof(type, field)))
#define list_pop(list, type, field) \
    ((type *)list_member(list, list_shift(list), offsetof(type, field)))

// NOLINTBEGIN(bugprone-macro-parentheses): these declare a variable
#define list_each(item, list, type, field)                 \
    for (type *item = list_first(list, type, field); item; \
         item = list_after(list, item, type, field))

// The body may remove or free `item`, but no other member.
#define list_each_safe(item, list, type, field)                           \
    for (type *item = list_first(list, type, field), *item##_next = NULL; \
         item && (item##_next = list_after(list, item, type, field), true); item = item##_next)
// NOLINTEND(bugprone-macro-parentheses)
