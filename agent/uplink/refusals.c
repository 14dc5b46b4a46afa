#include "agent/uplink/refusals.h"

#include "schema/message.h"

#include <glib/gstdio.h>
#include <inttypes.h>

static void make_room(const char *folder, size_t needed_bytes)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    g_autoptr(GList) stems = NULL;
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1024);
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        if (g_str_has_suffix(name, ".pb")) {
            char *stem = g_string_chunk_insert_len(texts, name, (gssize)strlen(name) - 3);
            stems = g_list_insert_sorted(stems, stem, (GCompareFunc)strcmp);
        }
    }
    size_t bytes = needed_bytes, count = 1;
    for (const GList *link = g_list_last(stems); link != NULL; link = link->prev) {
        g_autofree char *data = g_strconcat(folder, "/", link->data, ".pb", NULL);
        g_autofree char *note = g_strconcat(folder, "/", link->data, ".txt", NULL);
        GStatBuf status;
        bytes += g_stat(data, &status) == 0 ? (size_t)status.st_size : 0;
        if (++count > TMK_MAX_REFUSALS || bytes > TMK_MAX_REFUSAL_BYTES) {
            g_unlink(note);
            g_unlink(data);
        }
    }
}

static bool write_file(const char *folder, int64_t id, const char *suffix, const void *data,
                       size_t size, GError **error)
{
    g_autofree char *path = g_strdup_printf("%s/%019" PRId64 ".%s", folder, id, suffix);
    return g_file_set_contents_full(path, data, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600,
                                    error);
}

bool tmk_refusals_keep(const char *folder, int64_t id, const Telemark__V1__PublishRequest *request,
                       const char *reason, GError **error)
{
    g_autoptr(GBytes) packed = tmk_message_pack(&request->base);
    g_autofree char *line = g_strconcat(reason, "\n", NULL);
    size_t size = g_bytes_get_size(packed);
    g_mkdir(folder, 0700); /* If that fails, so does the writing. */
    make_room(folder, size);
    return write_file(folder, id, "pb", g_bytes_get_data(packed, NULL), size, error) &&
           write_file(folder, id, "txt", line, strlen(line), error);
}
