#include "stats/report.h"

#include "base/memtrack.h"
#include "base/text.h"
#include "stats/process.h"

#include <inttypes.h>
#include <unistd.h>

typedef struct {
    GString *out;
    tmk_stats_format format;
    const char *const *globs;
} report;

static bool is_picked(const report *self, const tmk_stats_class *class, size_t stat)
{
    const char *name = class->stats[stat].name;
    g_autofree char *whole = g_strconcat(class->name, ".", name, NULL);
    for (const char *const *glob = self->globs; *glob != NULL; glob++) {
        g_autofree char *folded = g_ascii_strdown(*glob, -1);
        if (tmk_glob_match(folded, name) || tmk_glob_match(folded, whole)) {
            return true;
        }
    }
    return self->globs[0] == NULL;
}

/* A group is the nodes that are printed as one. */
static const tmk_stats_node *first_of(const GPtrArray *group)
{
    return group->pdata[0];
}

static void add_to_groups(const report *self, GPtrArray *groups, const tmk_stats_node *parent)
{
    for (tmk_stats_node *node = parent->first_child; node != NULL; node = node->next) {
        guint place = self->format == TMK_STATS_FULL ? groups->len : 0;
        while (place < groups->len && first_of(groups->pdata[place])->class != node->class) {
            place++;
        }
        if (place == groups->len) {
            g_ptr_array_add(groups, g_ptr_array_new());
        }
        g_ptr_array_add(groups->pdata[place], node);
        if (self->format == TMK_STATS_SUMMARY) {
            add_to_groups(self, groups, node);
        }
    }
}

static int64_t combine(const GPtrArray *group, size_t stat)
{
    bool is_peak = first_of(group)->class->stats[stat].kind == TMK_STAT_PEAK;
    int64_t result = 0;
    for (guint i = 0; i < group->len; i++) {
        int64_t value = ((const tmk_stats_node *)group->pdata[i])->values[stat];
        result = is_peak ? MAX(result, value) : result + value;
    }
    return result;
}

static bool print_on_line(const report *self, const GPtrArray *group)
{
    const tmk_stats_class *class = first_of(group)->class;
    const char *before = "";
    g_string_append_printf(self->out, " %s*:{", class->name);
    for (size_t i = 0; i < class->count; i++) {
        if (is_picked(self, class, i)) {
            g_string_append_printf(self->out, "%s%s:%" PRId64, before, class->stats[i].name,
                                   combine(group, i));
            before = " ";
        }
    }
    g_string_append_c(self->out, '}');
    return *before != '\0';
}

static bool print_children(const report *self, const GPtrArray *parents, int indent);

static bool print_branch(const report *self, const GPtrArray *group, int indent)
{
    const tmk_stats_class *class = first_of(group)->class;
    const char *name = self->format == TMK_STATS_FULL ? first_of(group)->name : "*";
    bool is_named = self->format == TMK_STATS_FULL && *name != '\0';
    g_string_append_printf(self->out, "\n%*s%s%s%s:", indent, "", class->name, is_named ? " " : "",
                           name);
    bool any = false;
    for (size_t i = 0; i < class->count; i++) {
        if (is_picked(self, class, i)) {
            g_string_append_printf(self->out, "\n%*s%s: %" PRId64, indent + 2, "",
                                   class->stats[i].name, combine(group, i));
            any = true;
        }
    }
    return print_children(self, group, indent + 2) || any;
}

static bool print_children(const report *self, const GPtrArray *parents, int indent)
{
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < parents->len; i++) {
        add_to_groups(self, groups, parents->pdata[i]);
    }
    bool any = false;
    for (guint i = 0; i < groups->len; i++) {
        size_t length = self->out->len;
        if (self->format == TMK_STATS_SUMMARY ? print_on_line(self, groups->pdata[i])
                                              : print_branch(self, groups->pdata[i], indent)) {
            any = true;
        } else {
            g_string_truncate(self->out, length);
        }
    }
    return any;
}

bool tmk_report_stats(GString *out, const tmk_stats_node *root, tmk_stats_format format,
                      const char *const *globs)
{
    g_autoptr(GPtrArray) top = g_ptr_array_new();
    g_ptr_array_add(top, (void *)root);
    bool any = print_children(&(report){out, format, globs}, top, 2);
    g_string_append_c(out, '\n');
    return any;
}

typedef struct {
    const char *name;
    int64_t bytes, peak_bytes, blocks, peak_blocks;
} holding;

static int by_falling_peak(const void *left, const void *right)
{
    int64_t one = ((const holding *)left)->peak_bytes;
    int64_t other = ((const holding *)right)->peak_bytes;
    return (one < other) - (one > other);
}

static void print_holding(GString *out, const holding *held)
{
    g_string_append_printf(out, "%22s: size: %11" PRId64 " / %11" PRId64, held->name, held->bytes,
                           MAX(held->bytes, held->peak_bytes));
    if (held->peak_blocks > 0) {
        g_string_append_printf(out, "\tcount: %9" PRId64 " / %9" PRId64, held->blocks,
                               held->peak_blocks);
    }
    g_string_append_c(out, '\n');
}

void tmk_report_memory(GString *out, const tmk_stats_node *root)
{
    g_autoptr(GArray) owners = g_array_new(FALSE, FALSE, sizeof(holding));
    for (const tmk_stats_node *node = root->first_child; node != NULL; node = node->next) {
        if (node->class == &tmk_memory_class) {
            holding held = {node->name, node->values[TMK_MEMORY_BYTES],
                            node->values[TMK_MEMORY_PEAK_BYTES], node->values[TMK_MEMORY_BLOCKS],
                            node->values[TMK_MEMORY_PEAK_BLOCKS]};
            g_array_append_val(owners, held);
        }
    }
    g_array_sort(owners, by_falling_peak);
    tmk_process_status status = tmk_process_status_of(getpid());
    g_string_append(out, " current / peak\n");
    print_holding(out, &(holding){.name = "TOTAL resident",
                                  .bytes = status.resident_bytes,
                                  .peak_bytes = status.peak_resident_bytes});
    for (guint i = 0; i < owners->len; i++) {
        print_holding(out, &g_array_index(owners, holding, i));
    }
}
