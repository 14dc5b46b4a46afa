#include "rpc/transcode.h"

#include "base/text.h"
#include "rpc/types.h"

#include <math.h>
#include <string.h>

typedef struct {
    const tmk_rpc_catalog *catalog;
    const tmk_json_dialect *dialect;
    GString *path; /* To the value in hand, such as "Type.rows[2]". A failure leaves it there. */
    int depth;
} reader;

#define refuse(error, ...) tmk_fail(error, TMK_INVALID_ARGUMENT, __VA_ARGS__)

/* `names` are what would have been right. */
static bool refuse_name(const char *what, const char *name, GPtrArray *names, GError **error)
{
    if (names->len == 0) {
        return refuse(error, "unknown %s '%s'; there are none here", what, name);
    }
    g_ptr_array_add(names, NULL);
    g_autofree char *nearest = tmk_suggest(name, (const char *const *)names->pdata);
    if (nearest != NULL) {
        return refuse(error, "unknown %s '%s'; did you mean '%s'?", what, name, nearest);
    }
    g_autofree char *all = g_strjoinv(", ", (char **)names->pdata);
    return refuse(error, "unknown %s '%s'; expected one of %s", what, name, all);
}

static void put_varint(GByteArray *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7) {
        g_byte_array_append(out, &(uint8_t){(uint8_t)(number | 0x80)}, 1);
    }
    g_byte_array_append(out, &(uint8_t){(uint8_t)number}, 1);
}

static void put_sized(GByteArray *out, const tmk_rpc_field *field, const void *data, size_t size)
{
    put_varint(out, (uint64_t)field->number << 3 | TMK_WIRE_SIZED);
    put_varint(out, size);
    g_byte_array_append(out, data, (unsigned)size);
}

static void put_number(GByteArray *out, tmk_wire_type wire, uint64_t number)
{
    if (wire == TMK_WIRE_VARINT) {
        put_varint(out, number);
    } else {
        uint64_t little = GUINT64_TO_LE(number);
        g_byte_array_append(out, (const uint8_t *)&little, wire == TMK_WIRE_FIXED32 ? 4 : 8);
    }
}

/* A number may also be given as a string. */
static bool has_text(const tmk_json *json)
{
    return (json->kind == TMK_JSON_NUMBER || json->kind == TMK_JSON_STRING) &&
           strlen(json->text) == json->size;
}

static bool parse_decimal(const char *text, double *real)
{
    char *end;
    *real = g_ascii_strtod(text, &end);
    return end != text && *end == '\0' && text[strspn(text, "0123456789+-.eE")] == '\0' &&
           isfinite(*real);
}

/* Forms such as 1e3 count only while a double holds them exactly. */
static bool parse_whole(const char *text, bool *negative, uint64_t *magnitude)
{
    *negative = *text == '-';
    if (g_ascii_string_to_unsigned(text + *negative, 10, 0, UINT64_MAX, magnitude, NULL)) {
        return true;
    }
    double real;
    if (!parse_decimal(text, &real) || fabs(real) >= 0x1p53 || real != trunc(real)) {
        return false;
    }
    *magnitude = (uint64_t)fabs(real);
    return true;
}

static bool read_integer(const tmk_rpc_kind *kind, const tmk_json *json, uint64_t *number,
                         GError **error)
{
    bool is_signed = kind->sort != TMK_SORT_UNSIGNED;
    uint64_t most = UINT64_MAX >> (64 - kind->bits + is_signed);
    uint64_t least = is_signed ? most + 1 : 0;
    bool negative;
    if (!has_text(json) || !parse_whole(json->text, &negative, number) ||
        *number > (negative ? least : most)) {
        return refuse(error,
                      "expected a whole number in digits, from %s%" G_GUINT64_FORMAT
                      " to %" G_GUINT64_FORMAT,
                      is_signed ? "-" : "", least, most);
    }
    *number = negative ? -*number : *number;
    if (kind->zigzag) {
        *number = (*number << 1) ^ -(*number >> 63);
    }
    return true;
}

static bool read_real(const tmk_rpc_kind *kind, const tmk_json *json, uint64_t *number,
                      GError **error)
{
    static const char *const specials[] = {"NaN", "Infinity", "-Infinity", NULL};
    double wide;
    if (has_text(json) && g_strv_contains(specials, json->text)) {
        wide = g_ascii_strtod(json->text, NULL);
    } else if (!has_text(json) || !parse_decimal(json->text, &wide) ||
               (kind->bits == 32 && isinf((float)wide))) {
        return refuse(error, "expected a number that fits a %s", kind->name);
    }
    uint32_t narrow;
    memcpy(&narrow, &(float){(float)wide}, sizeof narrow);
    memcpy(number, &wide, sizeof wide);
    *number = kind->bits == 32 ? narrow : *number;
    return true;
}

static bool read_bool(const tmk_json *json, uint64_t *number, GError **error)
{
    /* A map's key is a string. */
    const char *text = json->kind == TMK_JSON_STRING ? json->text : "";
    *number = json->kind == TMK_JSON_TRUE || strcmp(text, "true") == 0;
    return *number != 0 || json->kind == TMK_JSON_FALSE || strcmp(text, "false") == 0 ||
           refuse(error, "expected true or false");
}

static bool read_enum(const tmk_rpc_enum *choices, const char *name, uint64_t *number,
                      GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < choices->n_values; i++) {
        if (strcmp(choices->values[i]->name, name) == 0) {
            *number = (uint64_t)(int64_t)choices->values[i]->number;
            return true;
        }
        g_ptr_array_add(names, choices->values[i]->name);
    }
    return refuse_name("value", name, names, error);
}

static bool read_number(const reader *self, const tmk_rpc_field *field, const tmk_json *json,
                        uint64_t *number, GError **error)
{
    const tmk_rpc_kind *kind = tmk_rpc_field_kind(field);
    if (kind->sort == TMK_SORT_REAL) {
        return read_real(kind, json, number, error);
    }
    if (kind->sort == TMK_SORT_BOOL) {
        return read_bool(json, number, error);
    }
    if (kind->sort == TMK_SORT_ENUM && json->kind == TMK_JSON_STRING) {
        return read_enum(tmk_rpc_catalog_enum(self->catalog, field->type_name), json->text, number,
                         error);
    }
    return read_integer(kind, json, number, error);
}

/* Either alphabet, padded or not. GLib would skip what is not base64. */
static bool put_bytes(GByteArray *out, const tmk_rpc_field *field, const tmk_json *json,
                      GError **error)
{
    size_t digits = strspn(json->text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+/-_");
    if (digits % 4 == 1 || digits + strspn(json->text + digits, "=") != json->size) {
        return refuse(error, "expected bytes, written in base64");
    }
    g_autofree char *text =
        g_strdup_printf("%.*s%.*s", (int)digits, json->text, (int)(-digits % 4), "==");
    gsize size;
    g_autofree uint8_t *bytes =
        g_base64_decode(g_strdelimit(g_strdelimit(text, "-", '+'), "_", '/'), &size);
    put_sized(out, field, bytes, size);
    return true;
}

static bool put_hex(GByteArray *out, const tmk_rpc_field *field, const tmk_json *json,
                    GError **error)
{
    if (json->size % 2 != 0 || strspn(json->text, "0123456789abcdefABCDEF") != json->size) {
        return refuse(error, "expected pairs of hexadecimal digits");
    }
    g_autofree uint8_t *bytes = g_malloc0(json->size / 2);
    for (size_t i = 0; i < json->size; i++) {
        bytes[i / 2] = (uint8_t)(bytes[i / 2] << 4 | g_ascii_xdigit_value(json->text[i]));
    }
    put_sized(out, field, bytes, json->size / 2);
    return true;
}

static tmk_json_spelling spelling_of(const reader *self, const tmk_rpc_field *field)
{
    return self->dialect->spelling_of != NULL ? self->dialect->spelling_of(field->name)
                                              : TMK_SPELT_IN_BASE64;
}

static bool put_message(reader *self, GByteArray *out, const tmk_rpc_type *type,
                        const tmk_json *json, GError **error);

static bool put_value(reader *self, GByteArray *out, const tmk_rpc_field *field,
                      const tmk_json *json, GError **error)
{
    const tmk_rpc_kind *kind = tmk_rpc_field_kind(field);
    if (kind->wire != TMK_WIRE_SIZED) {
        uint64_t number;
        if (!read_number(self, field, json, &number, error)) {
            return false;
        }
        put_varint(out, (uint64_t)field->number << 3 | kind->wire);
        put_number(out, kind->wire, number);
    } else if (kind->sort == TMK_SORT_MESSAGE) {
        g_autoptr(GByteArray) inner = g_byte_array_new();
        if (!put_message(self, inner, tmk_rpc_catalog_type(self->catalog, field->type_name), json,
                         error)) {
            return false;
        }
        put_sized(out, field, inner->data, inner->len);
    } else if (json->kind != TMK_JSON_STRING) {
        return refuse(error, "expected a string");
    } else if (kind->sort == TMK_SORT_BYTES && spelling_of(self, field) != TMK_SPELT_AS_TEXT) {
        return (spelling_of(self, field) == TMK_SPELT_IN_HEX ? put_hex : put_bytes)(out, field,
                                                                                    json, error);
    } else {
        put_sized(out, field, json->text, json->size);
    }
    return true;
}

static bool put_list(reader *self, GByteArray *out, const tmk_rpc_field *field,
                     const tmk_json *json, GError **error)
{
    if (json->kind != TMK_JSON_ARRAY) {
        return refuse(error, "expected an array");
    }
    size_t path_length = self->path->len;
    for (unsigned i = 0; i < json->children->len; i++) {
        g_string_append_printf(self->path, "[%u]", i);
        if (!put_value(self, out, field, json->children->pdata[i], error)) {
            return false;
        }
        g_string_truncate(self->path, path_length);
    }
    return true;
}

static bool put_map(reader *self, GByteArray *out, const tmk_rpc_field *field, const tmk_json *json,
                    GError **error)
{
    if (json->kind != TMK_JSON_OBJECT) {
        return refuse(error, "expected an object");
    }
    const tmk_rpc_type *entry = tmk_rpc_field_map(self->catalog, field);
    size_t path_length = self->path->len;
    for (unsigned i = 0; i < json->children->len; i++) {
        const tmk_json *member = json->children->pdata[i];
        tmk_json key = {.kind = TMK_JSON_STRING, .text = member->key, .size = strlen(member->key)};
        g_autoptr(GByteArray) inner = g_byte_array_new();
        g_string_append_printf(self->path, "[%s]", member->key);
        if (!put_value(self, inner, entry->fields[0], &key, error) ||
            !put_value(self, inner, entry->fields[1], member, error)) {
            return false;
        }
        g_string_truncate(self->path, path_length);
        put_sized(out, field, inner->data, inner->len);
    }
    return true;
}

static bool put_field(reader *self, GByteArray *out, const tmk_rpc_field *field,
                      const tmk_json *json, GError **error)
{
    if (tmk_rpc_field_map(self->catalog, field) != NULL) {
        return put_map(self, out, field, json, error);
    }
    return (tmk_rpc_field_is_repeated(field) ? put_list : put_value)(self, out, field, json, error);
}

static const tmk_rpc_field *find_field(const tmk_rpc_type *type, const char *key)
{
    for (size_t i = 0; i < type->n_fields; i++) {
        const tmk_rpc_field *field = type->fields[i];
        if (strcmp(field->json_name, key) == 0 || strcmp(field->name, key) == 0) {
            return field;
        }
    }
    return NULL;
}

static bool refuse_field(const tmk_rpc_type *type, const char *key, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < type->n_fields; i++) {
        g_ptr_array_add(names, type->fields[i]->name);
    }
    return refuse_name("field", key, names, error);
}

/* Adds `field` to `given`, unless one there rules it out. */
static bool claim(GPtrArray *given, const tmk_rpc_field *field, GError **error)
{
    int oneof = tmk_rpc_field_oneof(field);
    for (unsigned i = 0; i < given->len; i++) {
        const tmk_rpc_field *other = given->pdata[i];
        if (other == field) {
            return refuse(error, "'%s' is given twice", field->name);
        }
        if (oneof >= 0 && tmk_rpc_field_oneof(other) == oneof) {
            return refuse(error, "give '%s' or '%s', not both", other->name, field->name);
        }
    }
    g_ptr_array_add(given, (void *)field);
    return true;
}

static bool put_message(reader *self, GByteArray *out, const tmk_rpc_type *type,
                        const tmk_json *json, GError **error)
{
    if (json->kind != TMK_JSON_OBJECT) {
        return refuse(error, "expected an object");
    }
    if (++self->depth > TMK_MESSAGE_MAX_DEPTH) {
        return refuse(error, "messages nest more than %d deep", TMK_MESSAGE_MAX_DEPTH);
    }
    g_autoptr(GPtrArray) given = g_ptr_array_new();
    size_t path_length = self->path->len;
    for (unsigned i = 0; i < json->children->len; i++) {
        const tmk_json *member = json->children->pdata[i];
        const tmk_rpc_field *field = find_field(type, member->key);
        if (field == NULL && self->dialect->skips_unknown) {
            continue;
        }
        if (field == NULL) {
            return refuse_field(type, member->key, error);
        }
        if (member->kind != TMK_JSON_NULL && !claim(given, field, error)) {
            return false;
        }
        g_string_append(g_string_append_c(self->path, '.'), member->key);
        if (member->kind != TMK_JSON_NULL && !put_field(self, out, field, member, error)) {
            return false;
        }
        g_string_truncate(self->path, path_length);
    }
    self->depth--;
    return true;
}

GBytes *tmk_rpc_from_json_tree(const tmk_rpc_catalog *catalog, const char *type,
                               const tmk_json *json, const tmk_json_dialect *dialect,
                               GError **error)
{
    const tmk_rpc_type *root = tmk_rpc_catalog_require(catalog, type, error);
    if (root == NULL) {
        return NULL;
    }
    g_autoptr(GString) path = g_string_new(type);
    g_autoptr(GByteArray) out = g_byte_array_new();
    reader self = {.catalog = catalog, .dialect = dialect, .path = path};
    if (!put_message(&self, out, root, json, error)) {
        g_prefix_error(error, "%s: ", path->str);
        return NULL;
    }
    return g_byte_array_free_to_bytes(g_steal_pointer(&out));
}

GBytes *tmk_rpc_from_json(const tmk_rpc_catalog *catalog, const char *type, const char *text,
                          size_t size, GError **error)
{
    g_autoptr(tmk_json) json = tmk_json_parse(text, (gssize)size, error);
    return json != NULL ? tmk_rpc_from_json_tree(catalog, type, json, &(tmk_json_dialect){0}, error)
                        : NULL;
}
