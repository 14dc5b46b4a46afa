#include "query/cli/import/destination.h"

#include "base/clock.h"
#include "base/log.h"
#include "query/cli/interrupt.h"
#include "storage/store.h"

#include <sys/stat.h>
#include <unistd.h>

/* What is left over is done by whoever writes to the store next. */
#define TIDY_NS (30 * TMK_SECOND)
#define INTERRUPTED_TIDY_NS TMK_SECOND

struct tmk_import_store {
    tmk_store *writer;
    char *path;
    bool created;
};

static tmk_store_time now(void)
{
    return (tmk_store_time){.wall_ns = tmk_clock_wall_ns(), .boot_ns = tmk_clock_boot_ns()};
}

tmk_import_store *tmk_import_store_open(const char *path, GError **error)
{
    /* An import passes the journal by, so there is nothing to compact as it goes. */
    tmk_store_settings settings = {.compact_after_ns = TMK_HOUR, .compact_after_bytes = INT64_MAX};
    struct stat status;
    bool created = lstat(path, &status) != 0;
    g_autoptr(GError) cause = NULL;
    tmk_store *writer = tmk_store_open(path, &settings, now(), &cause);
    if (tmk_error_code(cause) == TMK_ABORTED) {
        g_set_error(error, TMK_ERROR, TMK_FAILED_PRECONDITION,
                    "store '%s' is in use: a collector, or another import, has it open; import "
                    "through that collector with --collector URL instead of --store",
                    path);
        return NULL;
    }
    if (writer == NULL) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return NULL;
    }
    tmk_import_store *store = g_new(tmk_import_store, 1);
    *store = (tmk_import_store){.writer = writer, .path = g_strdup(path), .created = created};
    return store;
}

typedef bool (*adder)(tmk_store *store, const uint8_t *data, size_t size, tmk_receipt *receipt,
                      GError **error);

/* Gives false only if the store failed. The first refusal goes to *refusal. */
static bool add_all(tmk_store *writer, adder add, const ProtobufCBinaryData *messages, size_t count,
                    Telemark__V1__Outcome *outcome, char **refusal, GError **error)
{
    for (size_t i = 0; i < count; i++) {
        g_auto(tmk_receipt) receipt = {0};
        if (!add(writer, messages[i].data, messages[i].len, &receipt, error)) {
            return false;
        }
        *outcome = (Telemark__V1__Outcome)receipt.outcome;
        if (*refusal == NULL) {
            *refusal = g_steal_pointer(&receipt.reason);
        }
    }
    return true;
}

bool tmk_import_store_publish(const Telemark__V1__PublishRequest *request, bool hurry G_GNUC_UNUSED,
                              Telemark__V1__Outcome *outcome, void *store, GError **error)
{
    tmk_store *writer = ((tmk_import_store *)store)->writer;
    g_autofree char *refusal = NULL;
    return tmk_store_begin(writer, now(), error) &&
           add_all(writer, tmk_store_add_layout, request->layouts, request->n_layouts, outcome,
                   &refusal, error) &&
           add_all(writer, tmk_store_add_batch, request->batches, request->n_batches, outcome,
                   &refusal, error) &&
           tmk_store_commit(writer, error) &&
           (refusal == NULL ||
            tmk_fail(error, TMK_INVALID_ARGUMENT, "the store refused it: %s", refusal));
}

static void remove_files(const char *path)
{
    static const char *const suffixes[] = {"-wal", "-shm", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *name = g_strconcat(path, suffixes[i], NULL);
        unlink(name);
    }
}

void tmk_import_store_close(tmk_import_store *store, bool any_imported)
{
    g_autoptr(GError) error = NULL;
    if (store->created && !any_imported) {
        remove_files(store->path); /* While the lock is held, so that no collector is using them. */
    } else if (!tmk_store_tidy(store->writer,
                               tmk_interrupt_is_set() ? INTERRUPTED_TIDY_NS : TIDY_NS, &error)) {
        tmk_log_warn("the store was not tidied, which loses nothing: %s", error->message);
    }
    tmk_store_close(store->writer);
    g_free(store->path);
    g_free(store);
}
