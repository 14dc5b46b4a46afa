#include "agent/sources/keys.h"

/* Most lines of a file have no field, so a miss must be cheap: the hash looks at three bytes. */
static size_t first_slot(tmk_word key)
{
    const uint8_t *bytes = (const uint8_t *)key.start;
    size_t hash = key.length * 61 + (size_t)bytes[0] * 31 + (size_t)bytes[key.length / 2] * 7;
    return (hash + bytes[key.length - 1]) % TMK_KEYS_SLOTS;
}

void tmk_keys_init(tmk_keys *keys, const tmk_field *fields, size_t field_count)
{
    g_assert(field_count <= TMK_KEYS_SLOTS / 2);
    *keys = (tmk_keys){.fields = fields};
    for (size_t i = 0; i < field_count; i++) {
        if (fields[i].key != NULL) {
            size_t slot = first_slot((tmk_word){fields[i].key, strlen(fields[i].key)});
            while (keys->slots[slot] != 0) {
                slot = (slot + 1) % TMK_KEYS_SLOTS;
            }
            keys->slots[slot] = (uint8_t)(i + 1);
        }
    }
}

int tmk_keys_find(const tmk_keys *keys, tmk_word key)
{
    if (key.length == 0) {
        return -1;
    }
    for (size_t slot = first_slot(key); keys->slots[slot] != 0;
         slot = (slot + 1) % TMK_KEYS_SLOTS) {
        int field = keys->slots[slot] - 1;
        if (tmk_word_is(key, keys->fields[field].key)) {
            return field;
        }
    }
    return -1;
}

size_t tmk_keys_fill(const tmk_keys *keys, const char *text, tmk_tile *tile)
{
    size_t count = 0;
    for (; *text != '\0'; text = tmk_scan_next_line(text)) {
        int field = tmk_keys_find(keys, tmk_scan_label(&text));
        uint64_t number;
        if (field >= 0 && tmk_scan_number(&text, &number)) {
            tmk_tile_set(tile, (size_t)field, number);
            count++;
        }
    }
    return count;
}

bool tmk_keys_open(tmk_source_context *context, G_GNUC_UNUSED GError **error)
{
    context->state = g_new(tmk_keys, 1);
    tmk_keys_init(context->state, context->fields, context->field_count);
    return true;
}

void tmk_keys_close(tmk_source_context *context)
{
    g_free(context->state);
}

bool tmk_keys_read(tmk_source_context *context, tmk_reading *reading, const char *path,
                   GError **error)
{
    const char *text = tmk_host_read(context->host, path, error);
    if (text == NULL) {
        return false;
    }
    return tmk_keys_fill(context->state, text, tmk_reading_tile(reading, "", 0)) > 0 ||
           tmk_scan_fail(context->host, path, error);
}
