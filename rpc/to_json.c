#include "rpc/transcode.h"

#include "rpc/types.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const uint8_t *data;
    size_t size;
} slice;

/* One value as it is on the wire. A zeroed one is any type's default. */
typedef struct {
    tmk_wire_type wire;
    uint64_t number;
    slice bytes;
} value;

typedef struct {
    const tmk_rpc_catalog *catalog;
    tmk_json_writer *json;
    bool with_defaults;
    int depth;
} writer;

static bool take(slice *rest, uint64_t size, slice *taken)
{
    if (size > rest->size) {
        return false;
    }
    *taken = (slice){rest->data, size};
    *rest = (slice){rest->data + size, rest->size - size};
    return true;
}

static bool read_varint(slice *rest, uint64_t *number)
{
    *number = 0;
    slice byte;
    for (unsigned shift = 0; shift < 64 && take(rest, 1, &byte); shift += 7) {
        *number |= (uint64_t)(*byte.data & 0x7f) << shift;
        if (*byte.data < 0x80) {
            return true;
        }
    }
    return false;
}

static bool read_value(slice *rest, tmk_wire_type wire, value *result)
{
    *result = (value){.wire = wire};
    slice bytes;
    switch (wire) {
    case TMK_WIRE_VARINT:
        return read_varint(rest, &result->number);
    case TMK_WIRE_SIZED:
        return read_varint(rest, &result->number) && take(rest, result->number, &result->bytes);
    case TMK_WIRE_FIXED32:
    case TMK_WIRE_FIXED64:
        if (!take(rest, wire == TMK_WIRE_FIXED32 ? 4 : 8, &bytes)) {
            return false;
        }
        memcpy(&result->number, bytes.data, bytes.size);
        result->number = GUINT64_FROM_LE(result->number);
        return true;
    default:
        return false;
    }
}

/* A field's values may be anywhere in its message, so they are first gathered, a list a field. */
static void gather(const tmk_rpc_type *type, GPtrArray *lists, size_t index, const value *next)
{
    const tmk_rpc_field *field = type->fields[index];
    bool packed = tmk_rpc_field_is_repeated(field) && next->wire == TMK_WIRE_SIZED;
    if (next->wire != tmk_rpc_field_kind(field)->wire && !packed) {
        return; /* Protobuf treats it as an unknown field. */
    }
    int oneof = tmk_rpc_field_oneof(field);
    for (size_t i = 0; oneof >= 0 && i < type->n_fields; i++) {
        if (i != index && tmk_rpc_field_oneof(type->fields[i]) == oneof) {
            g_array_set_size(lists->pdata[i], 0);
        }
    }
    g_array_append_vals(lists->pdata[index], next, 1);
}

static GPtrArray *split(const tmk_rpc_type *type, slice rest)
{
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (size_t i = 0; i < type->n_fields; i++) {
        g_ptr_array_add(lists, g_array_new(false, false, sizeof(value)));
    }
    while (rest.size > 0) {
        uint64_t tag;
        value next;
        if (!read_varint(&rest, &tag) || !read_value(&rest, tag & 7, &next)) {
            return NULL;
        }
        for (size_t i = 0; i < type->n_fields; i++) {
            if ((uint64_t)type->fields[i]->number == tag >> 3) {
                gather(type, lists, i, &next);
            }
        }
    }
    return g_steal_pointer(&lists);
}

static int64_t signed_of(const tmk_rpc_kind *kind, uint64_t number)
{
    number = kind->bits == 32 ? (uint32_t)number : number;
    if (kind->zigzag) {
        return (int64_t)((number >> 1) ^ -(number & 1));
    }
    return kind->bits == 32 ? (int32_t)number : (int64_t)number;
}

/* For integers and booleans, which may be keys too. */
static const char *format_whole(char text[G_ASCII_DTOSTR_BUF_SIZE], const tmk_rpc_kind *kind,
                                uint64_t number)
{
    if (kind->sort == TMK_SORT_BOOL) {
        return number != 0 ? "true" : "false";
    }
    if (kind->sort == TMK_SORT_UNSIGNED) {
        g_snprintf(text, G_ASCII_DTOSTR_BUF_SIZE, "%" PRIu64,
                   kind->bits == 32 ? (uint32_t)number : number);
    } else {
        g_snprintf(text, G_ASCII_DTOSTR_BUF_SIZE, "%" PRId64, signed_of(kind, number));
    }
    return text;
}

/* A float is widened to the double with the fewest digits that still names it: 0.1, not
 * 0.10000000149011612. */
static double real_of(const tmk_rpc_kind *kind, uint64_t number)
{
    if (kind->bits == 64) {
        double wide;
        memcpy(&wide, &number, sizeof wide);
        return wide;
    }
    float narrow;
    memcpy(&narrow, &(uint32_t){(uint32_t)number}, sizeof narrow);
    static const char *const formats[] = {"%.6g", "%.7g", "%.8g", "%.9g"};
    for (size_t i = 0; isfinite(narrow) && i < G_N_ELEMENTS(formats); i++) {
        char text[G_ASCII_DTOSTR_BUF_SIZE];
        double wide = g_ascii_strtod(g_ascii_formatd(text, sizeof text, formats[i], narrow), NULL);
        if ((float)wide == narrow) {
            return wide;
        }
    }
    return narrow;
}

static void write_enum(writer *self, const tmk_rpc_field *field, int32_t number)
{
    const tmk_rpc_enum *choices = tmk_rpc_catalog_enum(self->catalog, field->type_name);
    for (size_t i = 0; i < choices->n_values; i++) {
        if (choices->values[i]->number == number) {
            tmk_json_string(self->json, choices->values[i]->name);
            return;
        }
    }
    tmk_json_int(self->json, number);
}

static const char *text_of(const value *item)
{
    return item->bytes.size > 0 ? (const char *)item->bytes.data : "";
}

static bool write_message(writer *self, const tmk_rpc_type *type, slice bytes);

static bool write_value(writer *self, const tmk_rpc_field *field, const value *item)
{
    const tmk_rpc_kind *kind = tmk_rpc_field_kind(field);
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    if (kind->sort == TMK_SORT_MESSAGE) {
        return write_message(self, tmk_rpc_catalog_type(self->catalog, field->type_name),
                             item->bytes);
    }
    if (kind->sort == TMK_SORT_STRING) {
        tmk_json_string_sized(self->json, text_of(item), item->bytes.size);
    } else if (kind->sort == TMK_SORT_BYTES) {
        g_autofree char *base64 = g_base64_encode(item->bytes.data, item->bytes.size);
        tmk_json_string(self->json, base64);
    } else if (kind->sort == TMK_SORT_ENUM) {
        write_enum(self, field, (int32_t)item->number);
    } else if (kind->sort == TMK_SORT_REAL) {
        tmk_json_double(self->json, real_of(kind, item->number));
    } else if (kind->sort != TMK_SORT_BOOL && kind->bits == 64) {
        tmk_json_string(self->json, format_whole(digits, kind, item->number));
    } else {
        tmk_json_raw(self->json, format_whole(digits, kind, item->number));
    }
    return true;
}

static value last_of(const GArray *list)
{
    return list->len > 0 ? g_array_index(list, value, list->len - 1) : (value){0};
}

/* The last value counts, but the parts of a message merge. */
static bool write_single(writer *self, const tmk_rpc_field *field, const GArray *list)
{
    value last = last_of(list);
    if (list->len <= 1 || tmk_rpc_field_kind(field)->sort != TMK_SORT_MESSAGE) {
        return write_value(self, field, &last);
    }
    g_autoptr(GByteArray) merged = g_byte_array_new();
    for (unsigned i = 0; i < list->len; i++) {
        slice part = g_array_index(list, value, i).bytes;
        g_byte_array_append(merged, part.data, (unsigned)part.size);
    }
    last.bytes = (slice){merged->data, merged->len};
    return write_value(self, field, &last);
}

static bool write_elements(writer *self, const tmk_rpc_field *field, const value *item)
{
    tmk_wire_type wire = tmk_rpc_field_kind(field)->wire;
    if (item->wire == wire) {
        return write_value(self, field, item);
    }
    for (slice packed = item->bytes; packed.size > 0;) {
        value element;
        if (!read_value(&packed, wire, &element) || !write_value(self, field, &element)) {
            return false;
        }
    }
    return true;
}

static bool write_entry(writer *self, const tmk_rpc_type *entry, slice bytes)
{
    g_autoptr(GPtrArray) lists = split(entry, bytes);
    if (lists == NULL) {
        return false;
    }
    const tmk_rpc_kind *kind = tmk_rpc_field_kind(entry->fields[0]);
    value key = last_of(lists->pdata[0]);
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *text = g_strndup(text_of(&key), key.bytes.size);
    tmk_json_key(self->json,
                 kind->sort == TMK_SORT_STRING ? text : format_whole(digits, kind, key.number));
    return write_single(self, entry->fields[1], lists->pdata[1]);
}

static bool write_repeated(writer *self, const tmk_rpc_field *field, const GArray *list)
{
    const tmk_rpc_type *entry = tmk_rpc_field_map(self->catalog, field);
    (entry != NULL ? tmk_json_begin_object : tmk_json_begin_array)(self->json);
    for (unsigned i = 0; i < list->len; i++) {
        const value *item = &g_array_index(list, value, i);
        if (entry != NULL ? !write_entry(self, entry, item->bytes)
                          : !write_elements(self, field, item)) {
            return false;
        }
    }
    (entry != NULL ? tmk_json_end_object : tmk_json_end_array)(self->json);
    return true;
}

static bool is_shown(const writer *self, const tmk_rpc_field *field, const GArray *list)
{
    if (tmk_rpc_field_is_repeated(field)) {
        return self->with_defaults || list->len > 0;
    }
    if (tmk_rpc_field_oneof(field) >= 0 || tmk_rpc_field_kind(field)->sort == TMK_SORT_MESSAGE) {
        return list->len > 0;
    }
    return self->with_defaults || last_of(list).number != 0; /* For text, that is its size. */
}

static bool write_message(writer *self, const tmk_rpc_type *type, slice bytes)
{
    g_autoptr(GPtrArray) lists = split(type, bytes);
    if (lists == NULL || ++self->depth > TMK_MESSAGE_MAX_DEPTH) {
        return false;
    }
    tmk_json_begin_object(self->json);
    for (size_t i = 0; i < type->n_fields; i++) {
        const tmk_rpc_field *field = type->fields[i];
        if (!is_shown(self, field, lists->pdata[i])) {
            continue;
        }
        tmk_json_key(self->json, field->json_name);
        if (tmk_rpc_field_is_repeated(field) ? !write_repeated(self, field, lists->pdata[i])
                                             : !write_single(self, field, lists->pdata[i])) {
            return false;
        }
    }
    tmk_json_end_object(self->json);
    self->depth--;
    return true;
}

bool tmk_rpc_to_json(const tmk_rpc_catalog *catalog, const char *type, GBytes *message,
                     bool with_defaults, tmk_json_writer *json, GError **error)
{
    writer self = {.catalog = catalog, .json = json, .with_defaults = with_defaults};
    slice bytes = {g_bytes_get_data(message, NULL), g_bytes_get_size(message)};
    const tmk_rpc_type *root = tmk_rpc_catalog_require(catalog, type, error);
    if (root == NULL) {
        return false;
    }
    return write_message(&self, root, bytes) ||
           tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "a %s message is malformed, or nests more than %d deep", type,
                    TMK_MESSAGE_MAX_DEPTH);
}
