#include "access/tokens.h"

#include "base/text.h"
#include "base/text_file.h"
#include "rpc/pem.h"

/* No token can have this name. */
#define HEADER "Telemark tokens"

enum {
    FORMAT = 1,
    MAX_NAME_BYTES = 255,
    MAX_FILE_BYTES = 64 << 20
};

const char *const tmk_role_names[] = {"publish", "read", "admin", NULL};

bool tmk_token_is_well_formed(const char *secret)
{
    size_t prefix = strlen(TMK_TOKEN_PREFIX);
    return g_str_has_prefix(secret, TMK_TOKEN_PREFIX) &&
           strlen(secret) == prefix + TMK_TOKEN_DIGITS &&
           strspn(secret + prefix, "0123456789abcdef") == TMK_TOKEN_DIGITS;
}

/* A token is too random to guess, so its hash needs neither salt nor slowness, and the time that
 * a lookup by hash takes gives nothing away. */
char *tmk_token_hash(const char *secret)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);
}

static void free_token(void *data)
{
    tmk_token *token = data;
    g_free(token->name);
    g_free(token->host);
    g_free(token->created);
    g_free(token->hash);
    g_free(token);
}

tmk_tokens *tmk_tokens_new(void)
{
    tmk_tokens *tokens = g_new(tmk_tokens, 1);
    tokens->all = g_ptr_array_new_with_free_func(free_token);
    tokens->by_hash = g_hash_table_new(g_str_hash, g_str_equal);
    return tokens;
}

void tmk_tokens_free(tmk_tokens *tokens)
{
    g_hash_table_unref(tokens->by_hash);
    g_ptr_array_unref(tokens->all);
    g_free(tokens);
}

/* Takes the token's strings. */
static void keep(tmk_tokens *tokens, tmk_token token)
{
    tmk_token *kept = g_memdup2(&token, sizeof token);
    g_ptr_array_add(tokens->all, kept);
    g_hash_table_insert(tokens->by_hash, kept->hash, kept);
}

const tmk_token *tmk_tokens_find(const tmk_tokens *tokens, const char *hash)
{
    return g_hash_table_lookup(tokens->by_hash, hash);
}

static char *read_value(GKeyFile *file, const char *name, const char *key)
{
    char *value = g_key_file_get_string(file, name, key, NULL);
    return value != NULL ? g_strstrip(value) : NULL;
}

/* An unknown key may be a misspelt "host", and to ignore it would widen the token. */
static bool read_token(tmk_tokens *tokens, GKeyFile *file, const char *name, GError **error)
{
    g_autofree char *role_name = read_value(file, name, "role");
    g_autofree char *hash = read_value(file, name, "sha256");
    g_autofree char *created = read_value(file, name, "created");
    g_autofree char *host = read_value(file, name, "host");
    size_t key_count;
    g_strfreev(g_key_file_get_keys(file, name, &key_count, NULL));
    unsigned role = 0;
    while (tmk_role_names[role] != NULL && g_strcmp0(tmk_role_names[role], role_name) != 0) {
        role++;
    }
    if (tmk_role_names[role] == NULL || hash == NULL || created == NULL ||
        key_count != (host != NULL ? 4 : 3) || (host != NULL && role != TMK_ROLE_PUBLISH)) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "[%s] must have role (publish, read or admin), sha256 and created, and "
                        "besides those only host, for the role publish",
                        name);
    }
    keep(tokens, (tmk_token){.name = g_strdup(name),
                             .role = role,
                             .host = g_steal_pointer(&host),
                             .created = g_steal_pointer(&created),
                             .hash = g_steal_pointer(&hash)});
    return true;
}

static bool parse(tmk_tokens *tokens, const char *text, GError **error)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    /* GLib's error is not passed on: it quotes the line, which may be a token. */
    int format = g_key_file_load_from_data(file, text, (gsize)-1, G_KEY_FILE_NONE, NULL)
                     ? g_key_file_get_integer(file, HEADER, "format", NULL)
                     : 0;
    if (format > FORMAT) {
        return tmk_fail(error, TMK_FAILED_PRECONDITION,
                        "it has format %d and this program reads up to %d; upgrade Telemark",
                        format, FORMAT);
    }
    if (format != FORMAT) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "it is not as `telemark token` wrote it; restore it, or delete it and run "
                        "`telemark secure` for new tokens");
    }
    g_auto(GStrv) names = g_key_file_get_groups(file, NULL);
    for (char **name = names; *name != NULL; name++) {
        if (!g_str_equal(*name, HEADER) && !read_token(tokens, file, *name, error)) {
            return false;
        }
    }
    return true;
}

tmk_tokens *tmk_tokens_read(const char *path, GError **error)
{
    g_autofree char *text =
        tmk_text_file_read_up_to(path, "the tokens file", MAX_FILE_BYTES, error);
    if (text == NULL) {
        return NULL;
    }
    g_autoptr(tmk_tokens) tokens = tmk_tokens_new();
    if (!parse(tokens, text, error)) {
        g_prefix_error(error, "cannot use the tokens file '%s': ", path);
        return NULL;
    }
    return g_steal_pointer(&tokens);
}

bool tmk_tokens_write(const tmk_tokens *tokens, const tmk_folder *folder, GError **error)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_key_file_set_integer(file, HEADER, "format", FORMAT);
    for (guint i = 0; i < tokens->all->len; i++) {
        const tmk_token *token = tokens->all->pdata[i];
        g_key_file_set_string(file, token->name, "role", tmk_role_names[token->role]);
        if (token->host != NULL) {
            g_key_file_set_string(file, token->name, "host", token->host);
        }
        g_key_file_set_string(file, token->name, "created", token->created);
        g_key_file_set_string(file, token->name, "sha256", token->hash);
    }
    g_autofree char *text = g_key_file_to_data(file, NULL, NULL);
    return tmk_folder_write(folder, TMK_ACCESS_TOKENS, text, TMK_MODE_SECRET, error);
}

static gboolean has_name(const void *token, const void *name)
{
    return g_str_equal(((const tmk_token *)token)->name, name);
}

static bool check_new(const tmk_tokens *tokens, const char *name, tmk_role role, const char *host,
                      GError **error)
{
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-@");
    if (length == 0 || length > MAX_NAME_BYTES || name[length] != '\0' ||
        g_str_has_prefix(name, TMK_TOKEN_PREFIX)) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "a token's name has up to %d letters, digits and . _ - @, and does not "
                        "start with " TMK_TOKEN_PREFIX,
                        MAX_NAME_BYTES);
    }
    if (host != NULL && role != TMK_ROLE_PUBLISH) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "only a token of the role publish can be bound to a host");
    }
    if (host != NULL && (*host == '\0' || strlen(host) > MAX_NAME_BYTES ||
                         !g_utf8_validate(host, -1, NULL) || tmk_is_glob(host))) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "the host must be one name, as its agent gives it, and not a pattern");
    }
    return !g_ptr_array_find_with_equal_func(tokens->all, name, has_name, NULL) ||
           tmk_fail(error, TMK_ALREADY_EXISTS,
                    "a token named '%s' exists; revoke it, or choose another name", name);
}

char *tmk_tokens_add(tmk_tokens *tokens, const char *name, tmk_role role, const char *host,
                     GError **error)
{
    if (!check_new(tokens, name, role, host, error)) {
        return NULL;
    }
    uint8_t random[TMK_TOKEN_DIGITS / 2];
    if (tmk_pem_random(NULL, random, sizeof random) != 0) {
        g_set_error(error, TMK_ERROR, TMK_UNAVAILABLE, "the kernel gives no random numbers");
        return NULL;
    }
    GString *secret = g_string_new(TMK_TOKEN_PREFIX);
    for (size_t i = 0; i < sizeof random; i++) {
        g_string_append_printf(secret, "%02x", random[i]);
    }
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    keep(tokens, (tmk_token){.name = g_strdup(name),
                             .role = role,
                             .host = g_strdup(host),
                             .created = g_date_time_format(now, "%FT%TZ"),
                             .hash = tmk_token_hash(secret->str)});
    return g_string_free(secret, false);
}

bool tmk_tokens_remove(tmk_tokens *tokens, const char *name, GError **error)
{
    g_autofree char *hash = tmk_token_hash(name);
    const tmk_token *by_secret = tmk_tokens_find(tokens, hash);
    guint index;
    if (g_ptr_array_find_with_equal_func(tokens->all, by_secret != NULL ? by_secret->name : name,
                                         has_name, &index)) {
        g_hash_table_remove(tokens->by_hash, ((tmk_token *)tokens->all->pdata[index])->hash);
        g_ptr_array_remove_index(tokens->all, index);
        return true;
    }
    /* What was typed is not shown: it may be a token. */
    return tmk_fail(error, TMK_NOT_FOUND,
                    "there is no such token; `telemark token list` names them");
}
