#include "stats/frames.h"

#include "base/clock.h"
#include "base/stats.h"

typedef struct {
    const tmk_stats_class *class;
    tmk_space *space;
    GPtrArray *nodes, *tiles; /* They only grow. */
    tmk_frame *frame;
} class_space;

struct tmk_stats_frames {
    const char *prefix;
    int64_t interval_ns;
    int64_t earliest_ns; /* For the next reading. */
    int64_t last_ts;
    GPtrArray *spaces; /* class_space */
};

static void free_space(void *data)
{
    g_autofree class_space *one = data;
    g_clear_pointer(&one->frame, tmk_frame_free);
    g_ptr_array_unref(one->nodes);
    g_ptr_array_unref(one->tiles);
    tmk_space_unref(one->space);
}

tmk_stats_frames *tmk_stats_frames_new(const char *prefix, int64_t interval_ns, int64_t now_ns)
{
    tmk_stats_frames *self = g_new(tmk_stats_frames, 1);
    *self = (tmk_stats_frames){.prefix = prefix,
                               .interval_ns = interval_ns,
                               .earliest_ns = now_ns + interval_ns / 2,
                               .spaces = g_ptr_array_new_with_free_func(free_space)};
    return self;
}

void tmk_stats_frames_free(tmk_stats_frames *frames)
{
    g_ptr_array_unref(frames->spaces);
    g_free(frames);
}

static tmk_space *describe(const char *prefix, const tmk_stats_class *class)
{
    g_autofree tmk_stream *streams = g_new(tmk_stream, class->count);
    for (size_t i = 0; i < class->count; i++) {
        const tmk_stat *stat = &class->stats[i];
        streams[i] =
            (tmk_stream){.name = stat->name,
                         .help = stat->help,
                         .unit = stat->unit,
                         .kind = stat->kind == TMK_STAT_TOTAL ? TMK_CUMULATIVE : TMK_GAUGE};
    }
    g_autofree char *name = g_strconcat(prefix, "_", class->name, NULL);
    tmk_space *space = tmk_space_new(name, class->help, class->name, streams, class->count, NULL);
    g_assert(space != NULL);
    return space;
}

static class_space *space_of(tmk_stats_frames *self, const tmk_stats_class *class)
{
    for (guint i = 0; i < self->spaces->len; i++) {
        if (((class_space *)self->spaces->pdata[i])->class == class) {
            return self->spaces->pdata[i];
        }
    }
    class_space *added = g_new(class_space, 1);
    *added = (class_space){.class = class,
                           .space = describe(self->prefix, class),
                           .nodes = g_ptr_array_new(),
                           .tiles = g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(self->spaces, added);
    return added;
}

static void find_new_nodes(tmk_stats_frames *self, const tmk_stats_node *parent, const char *path)
{
    for (tmk_stats_node *node = parent->first_child; node != NULL; node = node->next) {
        g_autofree char *tile = g_strconcat(path, *path != '\0' ? ":" : "", node->name, NULL);
        class_space *one = space_of(self, node->class);
        if (!g_ptr_array_find(one->nodes, node, NULL)) {
            g_ptr_array_add(one->nodes, node);
            g_ptr_array_add(one->tiles, g_strdup(tile));
        }
        find_new_nodes(self, node, tile);
    }
}

static void fill(class_space *one)
{
    size_t known = one->frame != NULL ? one->frame->layout->tile_count : 0;
    if (one->frame == NULL || known < one->tiles->len) {
        g_autoptr(tmk_layout) layout =
            tmk_layout_new(one->space, (void *)one->tiles->pdata, one->tiles->len, NULL);
        g_assert(layout != NULL);
        g_clear_pointer(&one->frame, tmk_frame_free);
        one->frame = tmk_frame_new(layout);
    }
    for (size_t tile = 0; tile < one->nodes->len; tile++) {
        const tmk_stats_node *node = one->nodes->pdata[tile];
        one->frame->tile_flags[tile] = tile >= known ? TMK_TILE_BASELINE : 0;
        for (size_t i = 0; i < one->class->count; i++) {
            /* Nanoseconds of a total time are noise, which would take ten bits a sample. */
            int64_t value = node->values[i];
            value -= g_str_equal(one->class->stats[i].unit, "ns") ? value % TMK_US : 0;
            tmk_frame_set(one->frame, tile, i, (tmk_cell){.integer = value});
        }
    }
}

int64_t tmk_stats_frames_due_ns(const tmk_stats_frames *frames, int64_t wall_offset_ns)
{
    int64_t past_ns = (frames->earliest_ns + wall_offset_ns) % frames->interval_ns;
    return frames->earliest_ns + frames->interval_ns - past_ns;
}

bool tmk_stats_frames_read(tmk_stats_frames *frames, int64_t now_ns, int64_t wall_offset_ns,
                           bool last, tmk_frame_visitor visit, void *data)
{
    if (last ? frames->last_ts == 0 : now_ns < tmk_stats_frames_due_ns(frames, wall_offset_ns)) {
        return false;
    }
    frames->earliest_ns = now_ns + frames->interval_ns / 4;
    frames->last_ts = MAX(now_ns - (now_ns + wall_offset_ns) % TMK_MS, frames->last_ts + 1);
    tmk_stats_refresh();
    find_new_nodes(frames, tmk_stats_root(), "");
    for (guint i = 0; i < frames->spaces->len; i++) {
        class_space *one = frames->spaces->pdata[i];
        fill(one);
        one->frame->ts = frames->last_ts;
        visit(one->frame, data);
    }
    return true;
}
