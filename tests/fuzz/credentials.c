/* PEM files; and the tokens file, and a token as it is presented. */
#include "tests/fuzz/fuzz.h"

#include "access/authority.h"
#include "access/tokens.h"
#include "rpc/pem.h"

static void seed_file(tmk_folder *folder, const char *name)
{
    g_autofree char *path = tmk_folder_file(folder, name);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    fuzz_seed(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
}

static void start_pem(void)
{
    g_autoptr(tmk_folder) folder = tmk_folder_open("access", true, NULL);
    g_strfreev(
        tmk_authority_provide(folder, (const char *[]){"a.test", "::1", NULL}, &(bool){0}, NULL));
    seed_file(folder, TMK_ACCESS_CERTIFICATE);
    seed_file(folder, TMK_ACCESS_KEY);
}

static void run_pem(const uint8_t *data, size_t size)
{
    fuzz_write("input", data, (gssize)size);
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_pem_key) key = tmk_pem_read_key("input", &error);
    fuzz_outcome(key != NULL, &error);
    g_autoptr(tmk_pem_certificates) certificates = tmk_pem_read_certificates("input", &error);
    if (fuzz_outcome(certificates != NULL, &error)) {
        g_strfreev(tmk_pem_names(&certificates->chain));
        g_autoptr(GDateTime) begins = tmk_pem_time(&certificates->chain.valid_from);
        g_autoptr(GDateTime) ends = tmk_pem_time(&certificates->chain.valid_to);
        g_assert(begins != NULL && ends != NULL);
    }
}

static void start_tokens(void)
{
    g_autoptr(tmk_folder) folder = tmk_folder_open("access", true, NULL);
    g_autoptr(tmk_tokens) tokens = tmk_tokens_new();
    g_free(tmk_tokens_add(tokens, "a", TMK_ROLE_ADMIN, NULL, NULL));
    g_autofree char *secret = tmk_tokens_add(tokens, "b", TMK_ROLE_PUBLISH, "h", NULL);
    g_assert(tmk_tokens_write(tokens, folder, NULL));
    FUZZ_SEED_TEXTS(secret);
    seed_file(folder, TMK_ACCESS_TOKENS);
}

static void run_tokens(const uint8_t *data, size_t size)
{
    fuzz_write("input", data, (gssize)size);
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_tokens) tokens = tmk_tokens_read("input", &error);
    g_autofree char *text = fuzz_text(data, size);
    g_autofree char *hash = tmk_token_hash(text);
    g_assert(!fuzz_outcome(tokens != NULL, &error) || tmk_tokens_find(tokens, hash) == NULL);
    g_assert(!tmk_token_is_well_formed(text) || g_str_has_prefix(text, TMK_TOKEN_PREFIX));
}

const fuzz_target fuzz_pem = {.name = "pem", .start = start_pem, .run = run_pem};
const fuzz_target fuzz_tokens = {.name = "tokens", .start = start_tokens, .run = run_tokens};
