#include "schema/id.h"

#include <xxhash.h>

uint64_t tmk_id_base(const void *origin, size_t size)
{
    return XXH3_64bits(origin, size);
}
