/* From a category and a name to their numbers, for the macros and for the plain functions. */
#pragma once

#include "sdk/thread.h"

typedef struct {
    sdk_thread *thread; /* NULL if nothing is to be recorded. */
    uint16_t category;
    uint16_t name; /* 0 if the record must spell it out. */
} sdk_naming;

sdk_naming tmk_sdk_name(const char *category, const char *name, sdk_loss_kind kind);
sdk_naming tmk_sdk_name_site(tmk_site *site, const char *name, sdk_loss_kind kind);

/* Fills `naming` if the site has been used in this recording, and this thread has joined. A site's
 * cache holds the epoch (32 bits), the category (16) and the name (16). */
SDK_INLINE bool sdk_site_is_known(const tmk_site *site, sdk_naming *naming)
{
    sdk_thread *thread = sdk_joined_thread();
    uint64_t cache = SDK_LOAD(site->cache);
    *naming = (sdk_naming){thread, (uint16_t)(cache >> 16), (uint16_t)cache};
    return SDK_LIKELY(thread != NULL && cache >> 32 == thread->epoch && naming->name != 0);
}
