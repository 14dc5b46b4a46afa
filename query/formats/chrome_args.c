#include "query/formats/chrome_args.h"

#include "base/json.h"

#include <string.h>

static const char *skip_string(const char *at)
{
    for (at++; *at != '"'; at++) {
        at += *at == '\\';
    }
    return at + 1;
}

static const char *skip_value(const char *at)
{
    for (int depth = 0; depth > 0 || (*at != ',' && *at != '}');) {
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        at = *at == '"' ? skip_string(at) : at + 1;
    }
    return at;
}

bool tmk_chrome_args_next(const char **rest, tmk_chrome_member *member)
{
    if (**rest == '\0' || (*rest)[1] != '"') {
        return false;
    }
    const char *key = *rest + 1;
    const char *colon = skip_string(key);
    *rest = skip_value(colon + 1);
    member->key = (tmk_chrome_text){key, (size_t)(colon - key)};
    member->value = (tmk_chrome_text){colon + 1, (size_t)(*rest - colon - 1)};
    return true;
}

void tmk_chrome_args_unquote(tmk_chrome_text part, GString *out)
{
    if (part.text[0] != '"') {
        g_string_append_len(out, part.text, (gssize)part.size);
    } else if (memchr(part.text, '\\', part.size) == NULL) {
        g_string_append_len(out, part.text + 1, (gssize)part.size - 2);
    } else {
        g_autoptr(tmk_json) string = tmk_json_parse(part.text, (gssize)part.size, NULL);
        g_autofree char *without_nuls = g_utf8_make_valid(string->text, (gssize)string->size);
        g_string_append(out, without_nuls);
    }
}

char *tmk_chrome_args_get(const char *args, const char *key)
{
    GString *value = g_string_new(NULL);
    size_t size = strlen(key);
    for (tmk_chrome_member member; tmk_chrome_args_next(&args, &member);) {
        if (member.key.size == size + 2 && memcmp(member.key.text + 1, key, size) == 0) {
            tmk_chrome_args_unquote(member.value, g_string_truncate(value, 0));
        }
    }
    return g_string_free(value, false);
}

static GHashTable *gather_keys(const char *args)
{
    GHashTable *keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (tmk_chrome_member member; tmk_chrome_args_next(&args, &member);) {
        g_hash_table_add(keys, g_strndup(member.key.text, member.key.size));
    }
    return keys;
}

void tmk_chrome_args_merge(const char *earlier, const char *later, GString *out)
{
    if (earlier[0] == '\0' || later[0] == '\0') {
        g_string_append(out, earlier[0] == '\0' ? later : earlier);
        return;
    }
    g_autoptr(GHashTable) replaced = gather_keys(later);
    g_string_append_c(out, '{');
    for (tmk_chrome_member member; tmk_chrome_args_next(&earlier, &member);) {
        g_autofree char *key = g_strndup(member.key.text, member.key.size);
        if (!g_hash_table_contains(replaced, key)) {
            g_string_append_len(out, member.key.text, earlier - member.key.text);
            g_string_append_c(out, ',');
        }
    }
    g_string_append(out, later + 1);
}
