#include "rpc/types.h"

#include "base/text.h"
#include "tmk/rpc/v1/reflection.pb-c.h"

#include <string.h>

struct tmk_rpc_catalog {
    Tmk__Rpc__V1__FileSet *set;
    GHashTable *types; /* By full name, */
    GHashTable *enums; /* without the leading dot. */
    GPtrArray *methods;
};

static const char *without_dot(const char *name)
{
    return name + (*name == '.');
}

const tmk_rpc_type *tmk_rpc_catalog_type(const tmk_rpc_catalog *catalog, const char *name)
{
    return g_hash_table_lookup(catalog->types, without_dot(name));
}

const tmk_rpc_enum *tmk_rpc_catalog_enum(const tmk_rpc_catalog *catalog, const char *name)
{
    return g_hash_table_lookup(catalog->enums, without_dot(name));
}

/* Names are printed as they are, so one that no compiler would write is made harmless. */
static char *tidy(char *name)
{
    return *name == '\0' ? name
                         : g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.", '_');
}

static char *qualify(const char *scope, char *name)
{
    return g_strconcat(scope, *scope != '\0' ? "." : "", tidy(name), NULL);
}

static void add_enums(tmk_rpc_catalog *catalog, const char *scope, tmk_rpc_enum **enums,
                      size_t count)
{
    for (size_t i = 0; i < count; i++) {
        g_hash_table_insert(catalog->enums, qualify(scope, enums[i]->name), enums[i]);
        for (size_t j = 0; j < enums[i]->n_values; j++) {
            tidy(enums[i]->values[j]->name);
        }
    }
}

static void add_types(tmk_rpc_catalog *catalog, const char *scope, tmk_rpc_type **types,
                      size_t count)
{
    for (size_t i = 0; i < count; i++) {
        tmk_rpc_type *type = types[i];
        g_autofree char *name = qualify(scope, type->name);
        for (size_t j = 0; j < type->n_fields; j++) {
            tidy(type->fields[j]->name);
            tidy(type->fields[j]->type_name);
        }
        for (size_t j = 0; j < type->n_oneofs; j++) {
            tidy(type->oneofs[j]->name);
        }
        add_types(catalog, name, type->types, type->n_types);
        add_enums(catalog, name, type->enums, type->n_enums);
        g_hash_table_insert(catalog->types, g_steal_pointer(&name), type);
    }
}

static void add_methods(tmk_rpc_catalog *catalog, const char *name,
                        const Tmk__Rpc__V1__Service *service)
{
    for (size_t i = 0; i < service->n_methods; i++) {
        const Tmk__Rpc__V1__Method *method = service->methods[i];
        tmk_rpc_signature *signature = g_new(tmk_rpc_signature, 1);
        *signature = (tmk_rpc_signature){.name = g_strconcat(name, "/", tidy(method->name), NULL),
                                         .input = without_dot(tidy(method->input_type)),
                                         .output = without_dot(tidy(method->output_type)),
                                         .streaming = method->server_streaming};
        g_ptr_array_add(catalog->methods, signature);
    }
}

/* `wanted` names the services to add; NULL means all. A file may be in the set twice. */
static void add_file(tmk_rpc_catalog *catalog, Tmk__Rpc__V1__File *file, GHashTable *wanted,
                     GHashTable *seen)
{
    const char *package = tidy(file->package);
    add_types(catalog, package, file->types, file->n_types);
    add_enums(catalog, package, file->enums, file->n_enums);
    for (size_t i = 0; i < file->n_services; i++) {
        g_autofree char *name = qualify(package, file->services[i]->name);
        if ((wanted == NULL || g_hash_table_contains(wanted, name)) &&
            g_hash_table_add(seen, g_strdup(name))) {
            add_methods(catalog, name, file->services[i]);
        }
    }
}

static bool is_sound_field(const tmk_rpc_catalog *catalog, const tmk_rpc_type *type,
                           const tmk_rpc_field *field)
{
    const tmk_rpc_kind *kind = tmk_rpc_field_kind(field);
    return kind != NULL && field->number > 0 && tmk_rpc_field_oneof(field) < (int)type->n_oneofs &&
           (kind->sort != TMK_SORT_MESSAGE ||
            tmk_rpc_catalog_type(catalog, field->type_name) != NULL) &&
           (kind->sort != TMK_SORT_ENUM || tmk_rpc_catalog_enum(catalog, field->type_name) != NULL);
}

static bool is_sound_type(const tmk_rpc_catalog *catalog, const tmk_rpc_type *type)
{
    for (size_t i = 0; i < type->n_fields; i++) {
        if (!is_sound_field(catalog, type, type->fields[i])) {
            return false;
        }
    }
    return type->options == NULL || !type->options->map_entry || type->n_fields == 2;
}

static bool check(const tmk_rpc_catalog *catalog, GError **error)
{
    GHashTableIter iterator;
    void *name;
    void *type;
    g_hash_table_iter_init(&iterator, catalog->types);
    while (g_hash_table_iter_next(&iterator, &name, &type)) {
        if (!is_sound_type(catalog, type)) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "the message type %s has a field of an unknown type", (char *)name);
        }
    }
    for (unsigned i = 0; i < catalog->methods->len; i++) {
        const tmk_rpc_signature *method = catalog->methods->pdata[i];
        if (tmk_rpc_catalog_type(catalog, method->input) == NULL ||
            tmk_rpc_catalog_type(catalog, method->output) == NULL) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT, "the method %s uses an unknown type",
                            method->name);
        }
    }
    return true;
}

static int compare_methods(const void *left, const void *right)
{
    return strcmp((*(tmk_rpc_signature *const *)left)->name,
                  (*(tmk_rpc_signature *const *)right)->name);
}

static void free_signature(void *signature)
{
    g_free(((tmk_rpc_signature *)signature)->name);
    g_free(signature);
}

static tmk_rpc_catalog *load(const uint8_t *files, size_t size, GHashTable *wanted, GError **error)
{
    g_autoptr(tmk_rpc_catalog) catalog = g_new0(tmk_rpc_catalog, 1);
    catalog->types = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    catalog->enums = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    catalog->methods = g_ptr_array_new_with_free_func(free_signature);
    catalog->set = tmk_message_unpack(&tmk__rpc__v1__file_set__descriptor, files, size, error);
    if (catalog->set == NULL) {
        return NULL;
    }
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < catalog->set->n_files; i++) {
        add_file(catalog, catalog->set->files[i], wanted, seen);
    }
    g_ptr_array_sort(catalog->methods, compare_methods);
    return check(catalog, error) ? g_steal_pointer(&catalog) : NULL;
}

tmk_rpc_catalog *tmk_rpc_catalog_new(const uint8_t *files, size_t size, GError **error)
{
    return load(files, size, NULL, error);
}

tmk_rpc_catalog *tmk_rpc_catalog_fetch(tmk_rpc_client *client, const tmk_rpc_options *options,
                                       GError **error)
{
    Tmk__Rpc__V1__DescribeRequest request = TMK__RPC__V1__DESCRIBE_REQUEST__INIT;
    Tmk__Rpc__V1__DescribeResponse *response = tmk_rpc_unary(
        client, &tmk__rpc__v1__reflection__descriptor, "Describe", &request.base, options, error);
    if (response == NULL) {
        return NULL;
    }
    g_autoptr(GHashTable) served = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < response->n_services; i++) {
        g_hash_table_add(served, response->services[i]);
    }
    tmk_rpc_catalog *catalog = load(response->files.data, response->files.len, served, error);
    tmk_message_free(response);
    return catalog;
}

void tmk_rpc_catalog_free(tmk_rpc_catalog *catalog)
{
    if (catalog != NULL) {
        g_hash_table_unref(catalog->types);
        g_hash_table_unref(catalog->enums);
        g_ptr_array_unref(catalog->methods);
        tmk_message_free(catalog->set);
        g_free(catalog);
    }
}

const GPtrArray *tmk_rpc_catalog_methods(const tmk_rpc_catalog *catalog)
{
    return catalog->methods;
}

/* In lower case, with a dot before each part. */
static char *normalise(const char *name)
{
    g_autofree char *lower = g_strdelimit(g_strstrip(g_ascii_strdown(name, -1)), "/", '.');
    return g_strconcat(".", without_dot(lower), NULL);
}

/* People mostly type the last part alone, so that is what is compared. */
static const char *last_part(const char *name)
{
    const char *end = name + strlen(name);
    while (end > name && end[-1] != '/' && end[-1] != '.') {
        end--;
    }
    return end;
}

static void suggest_method(const tmk_rpc_catalog *catalog, const char *name, GError **error)
{
    tmk_rpc_signature **methods = (tmk_rpc_signature **)catalog->methods->pdata;
    g_autofree const char **names = g_new0(const char *, catalog->methods->len + 1);
    for (unsigned i = 0; i < catalog->methods->len; i++) {
        names[i] = last_part(methods[i]->name);
    }
    g_autofree char *nearest = tmk_suggest(last_part(name), names);
    for (unsigned i = 0; i < catalog->methods->len; i++) {
        if (g_strcmp0(last_part(methods[i]->name), nearest) == 0) {
            g_set_error(error, TMK_ERROR, TMK_NOT_FOUND,
                        "there is no method '%s'; did you mean %s?", name, methods[i]->name);
            return;
        }
    }
    g_autofree char *all = g_strjoinv(", ", (char **)names);
    g_set_error(error, TMK_ERROR, TMK_NOT_FOUND, "there is no method '%s'; there are %s", name,
                all);
}

const tmk_rpc_signature *tmk_rpc_catalog_find(const tmk_rpc_catalog *catalog, const char *name,
                                              GError **error)
{
    g_autofree char *wanted = normalise(name);
    g_autoptr(GString) candidates = g_string_new("");
    const tmk_rpc_signature *found = NULL;
    unsigned count = 0;
    for (unsigned i = 0; i < catalog->methods->len; i++) {
        const tmk_rpc_signature *method = catalog->methods->pdata[i];
        g_autofree char *full = normalise(method->name);
        if (strcmp(method->name, name) == 0) {
            return method;
        }
        if (g_str_has_suffix(full, wanted)) {
            g_string_append_printf(candidates, "%s%s", count++ > 0 ? " or " : "", method->name);
            found = method;
        }
    }
    if (count == 0) {
        suggest_method(catalog, name, error);
    } else if (count > 1) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT, "'%s' could be %s; say which", name,
                    candidates->str);
    }
    return count == 1 ? found : NULL;
}
