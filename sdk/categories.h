/* The process's categories and their switches. They last as long as the library, because the sites
 * of the macros point at the switches. */
#pragma once

#include "sdk/format.h"

enum {
    SDK_MAX_CATEGORIES = 1024,
    SDK_RULES_BYTES = 1024
};

typedef struct {
    uint8_t enabled; /* First, so that a site's pointer to it leads here. */
    bool listed;
    uint64_t cache; /* A recording's epoch, above the number that the name has there. */
    char name[SDK_CATEGORY_BYTES];
} sdk_category;

/* Adds it if it is new; past the limit, all share one named "other". Any thread; never blocks. */
sdk_category *tmk_sdk_category(const char *name);

/* `rules` fits in SDK_RULES_BYTES. One thread at a time. Until the first call, all are off. */
void tmk_sdk_categories_apply(const char *rules);
