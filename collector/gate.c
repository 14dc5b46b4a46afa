#include "collector/gate.h"

#include "base/clock.h"
#include "base/log.h"
#include "collector/permissions.h"
#include "rpc/transport.h"

#include <sys/stat.h>

#define HOST_KEY "gate-host"
#define COMPLAINT_PAUSE_NS (10 * TMK_SECOND)

enum {
    POLL_MS = 250
};

/* What tells one version of the file from the next. */
typedef struct {
    int64_t inode, size, changed_s, changed_ns;
} stamp;

struct tmk_gate {
    char *path;
    guint poll;
    GMutex reading; /* Taken before `lock`. It guards `seen`. */
    stamp seen;

    GMutex lock;
    tmk_tokens *tokens;
    GHashTable *open_calls; /* From each call that was let in to its token's hash. */
    int64_t quiet_until_ns;
};

static stamp read_stamp(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? (stamp){(int64_t)file.st_ino, file.st_size, file.st_ctim.tv_sec,
                                            file.st_ctim.tv_nsec}
                                  : (stamp){0};
}

static bool grants_the_same(const tmk_token *old, const tmk_token *now)
{
    return now != NULL && now->role == old->role && g_strcmp0(now->host, old->host) == 0;
}

/* Takes `tokens`. Gives the calls that they no longer allow, each with a reference. */
static GPtrArray *replace_tokens(tmk_gate *gate, tmk_tokens *tokens)
{
    GPtrArray *revoked = g_ptr_array_new_with_free_func(tmk_rpc_call_unref);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&gate->lock);
    GHashTableIter calls;
    g_hash_table_iter_init(&calls, gate->open_calls);
    for (void *call, *hash; g_hash_table_iter_next(&calls, &call, &hash);) {
        if (hash != NULL &&
            !grants_the_same(tmk_tokens_find(gate->tokens, hash), tmk_tokens_find(tokens, hash))) {
            g_ptr_array_add(revoked, tmk_rpc_call_ref(call));
            g_hash_table_iter_replace(&calls, NULL);
        }
    }
    tmk_tokens_free(gate->tokens);
    gate->tokens = tokens;
    return revoked;
}

/* A file that is gone or damaged lets nobody in: it may have been meant to revoke someone. */
static void follow_file(tmk_gate *gate)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&gate->reading);
    stamp now = read_stamp(gate->path);
    if (memcmp(&now, &gate->seen, sizeof now) == 0) {
        return;
    }
    g_autoptr(GError) error = NULL;
    tmk_tokens *tokens = tmk_tokens_read(gate->path, &error);
    if (tmk_error_code(error) == TMK_RESOURCE_EXHAUSTED) {
        return; /* Out of descriptors, for now. */
    }
    gate->seen = now;
    if (tokens != NULL) {
        tmk_log_info("the tokens have changed; there are %u now", tokens->all->len);
    } else {
        tmk_log_error("%s; until that is mended, every call is refused", error->message);
    }
    g_autoptr(GPtrArray) revoked = replace_tokens(gate, tokens ?: tmk_tokens_new());
    g_autoptr(GError) reason =
        g_error_new_literal(TMK_ERROR, TMK_UNAUTHENTICATED, "the token has been revoked");
    for (guint i = 0; i < revoked->len; i++) {
        tmk_rpc_call_cancel(revoked->pdata[i], reason);
    }
}

static gboolean on_poll(void *gate)
{
    follow_file(gate);
    return G_SOURCE_CONTINUE;
}

static bool knows(tmk_gate *gate, const char *hash)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&gate->lock);
    return tmk_tokens_find(gate->tokens, hash) != NULL;
}

static bool admit(tmk_gate *gate, tmk_rpc_call *call, GError **error)
{
    const char *header = tmk_rpc_call_metadata(call, TMK_TOKEN_KEY);
    size_t scheme = strlen(TMK_TOKEN_SCHEME);
    if (header == NULL || g_ascii_strncasecmp(header, TMK_TOKEN_SCHEME, scheme) != 0) {
        return tmk_fail(
            error, TMK_UNAUTHENTICATED,
            "the collector needs a token; give --token-file FILE, or set TELEMARK_TOKEN");
    }
    g_autofree char *hash = tmk_token_hash(header + scheme);
    if (!knows(gate, hash)) {
        follow_file(gate); /* So that a token works as soon as it is made. */
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&gate->lock);
    const tmk_token *token = tmk_tokens_find(gate->tokens, hash);
    if (token == NULL) {
        return tmk_fail(error, TMK_UNAUTHENTICATED,
                        "the collector does not know this token: it is revoked, or another "
                        "collector's; `telemark token add` on its host makes a new one");
    }
    if (!tmk_permit_method(token, tmk_rpc_call_method(call), error)) {
        return false;
    }
    if (token->host != NULL) {
        tmk_rpc_call_set_data(call, HOST_KEY, g_strdup(token->host), g_free);
    }
    g_hash_table_insert(gate->open_calls, call, g_steal_pointer(&hash));
    return true;
}

/* A fleet with a bad token must not fill the log. Takes `refusal`, and gives false. */
static bool refuse(tmk_gate *gate, const tmk_rpc_call *call, GError *refusal, GError **error)
{
    int64_t now_ns = tmk_clock_boot_ns();
    g_mutex_lock(&gate->lock);
    bool is_quiet = now_ns < gate->quiet_until_ns;
    if (!is_quiet) {
        gate->quiet_until_ns = now_ns + COMPLAINT_PAUSE_NS;
    }
    g_mutex_unlock(&gate->lock);
    tmk_log(is_quiet ? TMK_LOG_DEBUG : TMK_LOG_WARN, "refused a call from %s: %s",
            tmk_rpc_call_peer(call), refusal->message);
    g_propagate_error(error, refusal);
    return false;
}

static bool before(tmk_rpc_call *call, void *gate, GError **error)
{
    GError *refusal = NULL;
    return admit(gate, call, &refusal) || refuse(gate, call, refusal, error);
}

static bool inspect(tmk_rpc_call *call, const void *request, void *gate, GError **error)
{
    const char *host = tmk_gate_host(call);
    GError *refusal = NULL;
    return host == NULL || tmk_permit_request(host, tmk_rpc_call_method(call), request, &refusal) ||
           refuse(gate, call, refusal, error);
}

static void after(tmk_rpc_call *call, const GError *status G_GNUC_UNUSED, void *data)
{
    tmk_gate *gate = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&gate->lock);
    g_hash_table_remove(gate->open_calls, call);
}

const char *tmk_gate_host(tmk_rpc_call *call)
{
    return tmk_rpc_call_data(call, HOST_KEY);
}

tmk_gate *tmk_gate_open(const char *folder, tmk_rpc_dispatcher *dispatcher, GError **error)
{
    g_autofree char *path = g_build_filename(folder, TMK_ACCESS_TOKENS, NULL);
    stamp seen = read_stamp(path);
    tmk_tokens *tokens = tmk_tokens_read(path, error);
    if (tokens == NULL) {
        g_prefix_error(error, "--access needs a folder that `telemark secure` has made: ");
        return NULL;
    }
    tmk_gate *gate = g_new(tmk_gate, 1);
    *gate = (tmk_gate){.path = g_steal_pointer(&path),
                       .poll = g_timeout_add(POLL_MS, on_poll, gate),
                       .seen = seen,
                       .tokens = tokens,
                       .open_calls = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_mutex_init(&gate->reading);
    g_mutex_init(&gate->lock);
    tmk_rpc_dispatcher_intercept(
        dispatcher,
        &(tmk_rpc_interceptor){.before = before, .inspect = inspect, .after = after, .data = gate});
    return gate;
}

void tmk_gate_close(tmk_gate *gate)
{
    g_source_remove(gate->poll);
    g_mutex_lock(&gate->lock);
    bool is_unused = g_hash_table_size(gate->open_calls) == 0;
    g_mutex_unlock(&gate->lock);
    if (is_unused) { /* Otherwise the transport hangs, and its calls may yet end. */
        g_hash_table_unref(gate->open_calls);
        tmk_tokens_free(gate->tokens);
        g_mutex_clear(&gate->lock);
        g_mutex_clear(&gate->reading);
        g_free(gate->path);
        g_free(gate);
    }
}
