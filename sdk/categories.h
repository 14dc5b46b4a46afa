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

/* The program's own rules, which fit in SDK_RULES_BYTES. NULL, as at first, switches all off
 * whatever the agent says. One thread at a time. */
void tmk_sdk_categories_apply(const char *rules);

/* The agent's rules, which fit likewise and come after the program's. One thread at a time, which
 * may be another. */
void tmk_sdk_categories_overrule(const char *rules);
