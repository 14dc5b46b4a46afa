#include "sdk/site.h"

static sdk_naming name_in(sdk_category *category, const char *name, sdk_quota quota,
                          sdk_loss_kind kind)
{
    sdk_thread *thread = SDK_LOAD(category->enabled) != 0 ? sdk_this_thread(kind) : NULL;
    if (thread == NULL) {
        return (sdk_naming){0};
    }
    return (sdk_naming){thread, tmk_sdk_category_number(thread->recording, category),
                        tmk_sdk_text_number(thread->recording, name, quota)};
}

sdk_naming tmk_sdk_name(const char *category, const char *name, sdk_loss_kind kind)
{
    return name_in(tmk_sdk_category(category), name, SDK_QUOTA_RUN_TIME, kind);
}

sdk_naming tmk_sdk_name_site(tmk_site *site, const char *name, sdk_loss_kind kind)
{
    sdk_naming naming;
    if (sdk_site_is_known(site, &naming)) {
        return naming;
    }
    /* A cache of 1 says only that `enabled` leads to the category. */
    if (SDK_LOAD(site->cache) == 0) {
        SDK_STORE(site->enabled, &tmk_sdk_category(site->category)->enabled);
        SDK_STORE(site->cache, 1);
    }
    sdk_category *category = (sdk_category *)SDK_LOAD(site->enabled);
    if (site->name == NULL) {
        return name_in(category, name, SDK_QUOTA_RUN_TIME, kind);
    }
    naming = name_in(category, name, SDK_QUOTA_LITERAL, kind);
    if (naming.thread != NULL && naming.name != 0) {
        SDK_STORE(site->cache, (uint64_t)naming.thread->epoch << 32 |
                                   (uint64_t)naming.category << 16 | naming.name);
    }
    return naming;
}
