/* Numbers for names, so that a record need not spell them out. */
#include "sdk/recording.h"

static uint16_t append(sdk_recording *recording, const char *text, size_t length, sdk_quota quota)
{
    uint32_t size = sdk_padded(length + 1);
    uint32_t used = SDK_LOAD(recording->text_bytes);
    do {
        if (used + size >= quota) {
            return 0;
        }
    } while (!SDK_SWAP_IF(recording->text_bytes, &used, used + size));
    uint16_t number = used / 8 + 1;
    for (uint32_t i = 0; i < recording->buffer_count; i++) {
        memcpy(recording->buffers[i].texts + number * 8, text, length);
    }
    return number;
}

uint16_t tmk_sdk_text_number(sdk_recording *recording, const char *text, sdk_quota quota)
{
    text = sdk_or_empty(text);
    size_t length = sdk_text_length(text, SDK_NAME_BYTES);
    uint16_t added = 0;
    for (uint64_t probe = sdk_hash(text, length, 0);; probe++) {
        uint16_t *slot = &recording->text_slots[probe % SDK_TEXT_SLOTS];
        uint16_t found = SDK_LOAD(*slot);
        if (found == 0) {
            added = added != 0 ? added : append(recording, text, length, quota);
            if (added == 0 || SDK_SWAP_IF(*slot, &found, added)) {
                return added;
            }
        }
        const char *known = recording->buffers[0].texts + found * 8;
        if (strncmp(known, text, length) == 0 && known[length] == '\0') {
            return found;
        }
    }
}

uint16_t tmk_sdk_category_number(sdk_recording *recording, sdk_category *category)
{
    uint64_t cache = SDK_LOAD(category->cache);
    if (cache >> 32 != recording->epoch) {
        cache = (uint64_t)recording->epoch << 32 |
                tmk_sdk_text_number(recording, category->name, SDK_QUOTA_CATEGORY);
        SDK_STORE(category->cache, cache);
    }
    return (uint16_t)cache;
}
