#include "sdk/categories.h"

enum {
    SLOTS = 2 * SDK_MAX_CATEGORIES
};

static sdk_category categories[SDK_MAX_CATEGORIES];
static sdk_category other = {.name = "other"};
static uint32_t category_count;
static sdk_category *slots[SLOTS];

/* Two copies, so that a reader never waits for a writer. The version says which one is whole. */
typedef struct {
    char copies[2][SDK_RULES_BYTES];
    uint32_t version;
} rule_book;

static rule_book own_rules, agent_rules;
static bool is_recording;

/* A "*" stands for any run of characters. */
static bool matches(const char *pattern, const char *end, const char *name)
{
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*name != '\0') {
        if (pattern < end && *pattern == '*') {
            after_star = ++pattern;
            retry = name;
        } else if (pattern < end && *pattern == *name) {
            pattern++;
            name++;
        } else if (after_star != NULL) {
            pattern = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    while (pattern < end && *pattern == '*') {
        pattern++;
    }
    return pattern == end;
}

static bool allows(const char *rules, const char *name, bool enabled)
{
    static const char spaces[] = " \t\r\n";
    while (*rules != '\0') {
        const char *start = rules + strspn(rules, spaces);
        const char *end = start + strcspn(start, ",");
        rules = *end == ',' ? end + 1 : end;
        bool off = *start == '-';
        if (off) {
            start += 1 + strspn(start + 1, spaces);
        }
        while (end > start && strchr(spaces, end[-1]) != NULL) {
            end--;
        }
        if (end > start && matches(start, end, name)) {
            enabled = !off;
        }
    }
    return enabled;
}

static uint32_t version_of(rule_book *book)
{
    return __atomic_load_n(&book->version, __ATOMIC_SEQ_CST);
}

static bool book_allows(rule_book *book, uint32_t version, const char *name, bool enabled)
{
    char rules[SDK_RULES_BYTES] = "";
    for (size_t i = 0; i < sizeof rules - 1 && (i == 0 || rules[i - 1] != '\0'); i++) {
        rules[i] = SDK_LOAD(book->copies[version % 2][i]);
    }
    return allows(rules, name, enabled);
}

/* Repeats if the rules changed meanwhile, so that a stale verdict never stays. */
static void follow_rules(sdk_category *category)
{
    uint32_t own;
    uint32_t agents;
    do {
        own = version_of(&own_rules);
        agents = version_of(&agent_rules);
        bool enabled = book_allows(&own_rules, own, category->name, true);
        enabled = book_allows(&agent_rules, agents, category->name, enabled);
        __atomic_store_n(&category->enabled, enabled && SDK_LOAD(is_recording), __ATOMIC_SEQ_CST);
    } while (own != version_of(&own_rules) || agents != version_of(&agent_rules));
}

static sdk_category *add(const char *name, size_t length)
{
    uint32_t index = SDK_LOAD(category_count);
    do {
        if (index == SDK_MAX_CATEGORIES) {
            return NULL;
        }
    } while (!SDK_SWAP_IF(category_count, &index, index + 1));
    sdk_category *category = &categories[index];
    memcpy(category->name, name, length);
    __atomic_store_n(&category->listed, true, __ATOMIC_SEQ_CST);
    follow_rules(category);
    return category;
}

sdk_category *tmk_sdk_category(const char *name)
{
    name = sdk_or_empty(name);
    size_t length = sdk_text_length(name, SDK_CATEGORY_BYTES);
    sdk_category *added = NULL;
    for (uint64_t slot = sdk_hash(name, length, 0);; slot++) {
        sdk_category *found = SDK_LOAD(slots[slot % SLOTS]);
        if (found == NULL) {
            added = added != NULL ? added : add(name, length);
            if (added == NULL) {
                return &other;
            }
            if (SDK_SWAP_IF(slots[slot % SLOTS], &found, added)) {
                return added;
            }
        }
        if (memcmp(found->name, name, length) == 0 && found->name[length] == '\0') {
            return found;
        }
    }
}

static void rewrite(rule_book *book, const char *rules)
{
    char *copy = book->copies[(version_of(book) + 1) % 2];
    for (size_t i = 0, length = strlen(rules); i <= length; i++) {
        SDK_STORE(copy[i], rules[i]);
    }
    SDK_ADD(book->version, 1);
    follow_rules(&other);
    for (size_t i = 0; i < SDK_MAX_CATEGORIES; i++) {
        if (__atomic_load_n(&categories[i].listed, __ATOMIC_SEQ_CST)) {
            follow_rules(&categories[i]);
        }
    }
}

void tmk_sdk_categories_apply(const char *rules)
{
    /* In this order, no category is on for a moment by rules that are no longer meant. */
    if (rules != NULL) {
        rewrite(&own_rules, rules);
    }
    if (SDK_LOAD(is_recording) != (rules != NULL)) {
        SDK_STORE(is_recording, rules != NULL);
        rewrite(&own_rules, sdk_or_empty(rules));
    }
}

void tmk_sdk_categories_overrule(const char *rules)
{
    rewrite(&agent_rules, rules);
}
