#include "base/json.h"

#include <string.h>

typedef struct {
    tmk_json *root;
    tmk_json *open[TMK_JSON_MAX_DEPTH];
    int depth;
    char *key; /* Of the next value. */
} builder;

static tmk_json *new_value(tmk_json_kind kind, const char *text, size_t size)
{
    tmk_json *value = g_new0(tmk_json, 1);
    value->kind = kind;
    if (kind == TMK_JSON_NUMBER || kind == TMK_JSON_STRING) {
        value->text = g_string_free(g_string_new_len(text, (gssize)size), FALSE);
        value->size = size;
    } else if (kind == TMK_JSON_ARRAY || kind == TMK_JSON_OBJECT) {
        value->children = g_ptr_array_new_with_free_func((GDestroyNotify)tmk_json_free);
    }
    return value;
}

static bool add_token(tmk_json_kind kind, const char *text, size_t size, void *data, GError **error)
{
    builder *tree = data;
    if (kind == TMK_JSON_KEY) {
        tree->key = g_strndup(text, size);
        return strlen(tree->key) == size ||
               tmk_fail(error, TMK_INVALID_ARGUMENT, "a key holds a NUL");
    }
    if (kind == TMK_JSON_ARRAY_END || kind == TMK_JSON_OBJECT_END) {
        tree->depth--;
        return true;
    }
    tmk_json *value = new_value(kind, text, size);
    value->key = g_steal_pointer(&tree->key);
    if (tree->depth == 0) {
        tree->root = value;
    } else {
        g_ptr_array_add(tree->open[tree->depth - 1]->children, value);
    }
    if (value->children != NULL) {
        tree->open[tree->depth++] = value;
    }
    return true;
}

tmk_json *tmk_json_parse(const char *text, gssize size, GError **error)
{
    return tmk_json_parse_mending(text, size, NULL, error);
}

tmk_json *tmk_json_parse_mending(const char *text, gssize size, uint64_t *mended, GError **error)
{
    builder tree = {0};
    g_autoptr(tmk_json_reader) reader = tmk_json_reader_new(add_token, &tree);
    tmk_json_reader_mend_text(reader, mended);
    if (tmk_json_reader_feed(reader, text, size < 0 ? strlen(text) : (size_t)size, error) &&
        tmk_json_reader_finish(reader, error)) {
        return tree.root;
    }
    g_free(tree.key);
    tmk_json_free(tree.root);
    return NULL;
}

void tmk_json_free(tmk_json *value)
{
    if (value == NULL) {
        return;
    }
    g_clear_pointer(&value->children, g_ptr_array_unref);
    g_free(value->key);
    g_free(value->text);
    g_free(value);
}

const tmk_json *tmk_json_member(const tmk_json *object, const char *key)
{
    if (object == NULL || object->kind != TMK_JSON_OBJECT) {
        return NULL;
    }
    for (guint i = object->children->len; i-- > 0;) {
        const tmk_json *member = object->children->pdata[i];
        if (g_str_equal(member->key, key)) {
            return member;
        }
    }
    return NULL;
}
