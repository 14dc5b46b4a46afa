#include "storage/allowance.h"

#include <inttypes.h>
#include <xxhash.h>

enum {
    IN_USE_FOR = 3600 /* In arrival numbers. */
};

typedef struct {
    uint64_t name_hash;
    int64_t arrival;
    int32_t series, names;
} space_use;

struct tmk_allowance {
    const tmk_allowances *all;
    GArray *spaces; /* Of space_use, by `name_hash`. */
    int64_t series, names;
    int64_t lapsed_at;
};

struct tmk_allowances {
    int64_t max_series, max_names;
    char *too_many_series, *too_many_names;
    GHashTable *hosts;
};

static void free_allowance(void *allowance)
{
    g_array_unref(((tmk_allowance *)allowance)->spaces);
    g_free(allowance);
}

static char *explain(int64_t limit, const char *what, const char *option)
{
    return g_strdup_printf("the host would have more than %" PRId64
                           " %s in use; publish fewer, or raise the collector's --%s",
                           limit, what, option);
}

void tmk_allowances_set_limits(tmk_allowances *allowances, const tmk_store_settings *settings)
{
    g_free(allowances->too_many_series);
    g_free(allowances->too_many_names);
    allowances->max_series = settings->max_host_series ?: INT64_MAX;
    allowances->max_names = settings->max_host_names ?: INT64_MAX;
    allowances->too_many_series = explain(settings->max_host_series, "series", "max-host-series");
    allowances->too_many_names =
        explain(settings->max_host_names, "counter names", "max-host-names");
}

tmk_allowances *tmk_allowances_new(const tmk_store_settings *settings)
{
    tmk_allowances *all = g_new0(tmk_allowances, 1);
    all->hosts = g_hash_table_new_full(NULL, NULL, NULL, free_allowance);
    tmk_allowances_set_limits(all, settings);
    return all;
}

void tmk_allowances_free(tmk_allowances *allowances)
{
    g_hash_table_unref(allowances->hosts);
    g_free(allowances->too_many_series);
    g_free(allowances->too_many_names);
    g_free(allowances);
}

tmk_allowance *tmk_allowance_of(tmk_allowances *allowances, int64_t host)
{
    tmk_allowance *own = g_hash_table_lookup(allowances->hosts, GSIZE_TO_POINTER(host));
    if (own == NULL || host == 0) {
        own = g_new(tmk_allowance, 1);
        *own = (tmk_allowance){.all = allowances,
                               .spaces = g_array_new(FALSE, FALSE, sizeof(space_use))};
        g_hash_table_insert(allowances->hosts, GSIZE_TO_POINTER(host), own);
    }
    return own;
}

static void drop_lapsed(tmk_allowance *own, int64_t arrival)
{
    guint kept = 0;
    for (guint i = 0; i < own->spaces->len; i++) {
        space_use use = g_array_index(own->spaces, space_use, i);
        if (use.arrival > arrival - IN_USE_FOR) {
            g_array_index(own->spaces, space_use, kept++) = use;
        } else {
            own->series -= use.series;
            own->names -= use.names;
        }
    }
    g_array_set_size(own->spaces, kept);
    own->lapsed_at = arrival;
}

/* Where it is, or would go. */
static guint find_place(const GArray *spaces, uint64_t name_hash)
{
    guint low = 0;
    for (guint high = spaces->len; low < high;) {
        guint middle = (low + high) / 2;
        if (g_array_index(spaces, space_use, middle).name_hash < name_hash) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const char *tmk_allowance_admit(tmk_allowance *allowance, const tmk_layout *layout, int64_t arrival)
{
    if (allowance->lapsed_at != arrival) {
        drop_lapsed(allowance, arrival);
    }
    const tmk_space *space = layout->space;
    space_use use = {.name_hash = XXH3_64bits(space->name, strlen(space->name)),
                     .arrival = arrival,
                     .series = (int32_t)(layout->tile_count * space->stream_count),
                     .names = (int32_t)space->stream_count};
    GArray *spaces = allowance->spaces;
    guint place = find_place(spaces, use.name_hash);
    bool known =
        place < spaces->len && g_array_index(spaces, space_use, place).name_hash == use.name_hash;
    space_use before = known ? g_array_index(spaces, space_use, place) : (space_use){0};
    int64_t series = allowance->series + use.series - before.series;
    int64_t names = allowance->names + use.names - before.names;
    if (series > allowance->all->max_series) {
        return allowance->all->too_many_series;
    }
    if (names > allowance->all->max_names) {
        return allowance->all->too_many_names;
    }
    if (known) {
        g_array_index(spaces, space_use, place) = use;
    } else {
        g_array_insert_val(spaces, place, use);
    }
    allowance->series = series;
    allowance->names = names;
    return NULL;
}
