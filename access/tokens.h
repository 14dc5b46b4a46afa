/* Tokens, and the file that holds their hashes. docs/access.md describes both.
 *
 * Threads: any number may read a set while none changes it. */
#pragma once

#include "access/folder.h"

/* A call carries its token as this metadata, in the form of HTTP's header. */
#define TMK_TOKEN_KEY "authorization"
#define TMK_TOKEN_SCHEME "Bearer "
#define TMK_TOKEN_PREFIX "tmk_"

enum {
    TMK_TOKEN_DIGITS = 48
};

typedef enum {
    TMK_ROLE_PUBLISH,
    TMK_ROLE_READ,
    TMK_ROLE_ADMIN,
} tmk_role;

/* By tmk_role. Ends with NULL. */
extern const char *const tmk_role_names[];

typedef struct {
    char *name;
    tmk_role role;
    char *host;    /* The only one that it may speak for, or NULL. */
    char *created; /* ISO 8601. */
    char *hash;
} tmk_token;

typedef struct {
    GPtrArray *all; /* Of tmk_token, oldest first. */
    GHashTable *by_hash;
} tmk_tokens;

bool tmk_token_is_well_formed(const char *secret);

/* The caller owns the result. */
char *tmk_token_hash(const char *secret);

tmk_tokens *tmk_tokens_new(void);
tmk_tokens *tmk_tokens_read(const char *path, GError **error);
bool tmk_tokens_write(const tmk_tokens *tokens, const tmk_folder *folder, GError **error);
void tmk_tokens_free(tmk_tokens *tokens);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_tokens, tmk_tokens_free)

/* Borrowed, or NULL. */
const tmk_token *tmk_tokens_find(const tmk_tokens *tokens, const char *hash);

/* Gives the new token's secret, which the caller owns and nothing else keeps. `host` may be NULL.
 */
char *tmk_tokens_add(tmk_tokens *tokens, const char *name, tmk_role role, const char *host,
                     GError **error);

bool tmk_tokens_remove(tmk_tokens *tokens, const char *name, GError **error);
