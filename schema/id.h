/* Ids of spans, events, entities and links: positive int64s that are the same in every store.
 *
 * An origin hashes to a base, and its ids count up from there, so they compress to nothing.
 * docs/wire-format.md works out the chance of a collision. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `origin` is any bytes that no other maker of ids has. */
uint64_t tmk_id_base(const void *origin, size_t size);

static inline int64_t tmk_id(uint64_t base, uint64_t counter)
{
    int64_t id = (int64_t)((base + counter) & INT64_MAX);
    return id != 0 ? id : INT64_MAX;
}
