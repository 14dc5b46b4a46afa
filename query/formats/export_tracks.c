#include "query/formats/export_tracks.h"

#include "query/formats/export_lanes.h"

#include <inttypes.h>

/* Past the greatest pid that Linux gives. */
#define FIRST_INVENTED_NUMBER 5000000

typedef struct {
    int kind; /* What it is the key of: a tmk_slice_kind, or one of the below. */
    int64_t first, second;
} key;

enum {
    KEY_PROCESS = -1, /* pid */
    KEY_NAME = -2,    /* pid, tid */
    KEY_NUMBER = -3,  /* The shown pid that it is a tid of, or -1; a number that is shown. */
};

/* The lanes of a thread, of a process's async or process spans, or of a CPU. */
typedef struct {
    tmk_tracks *tracks;
    const tmk_track *parent;
    char *label;
    tmk_lanes *lanes;
    GPtrArray *lane_tracks;
} lane_group;

struct tmk_tracks {
    const tmk_export_format *format;
    void *writer;
    const tmk_export_flows *flows;
    bool many_hosts;
    uint64_t last_uuid;
    int64_t next_invented;
    GHashTable *taken;

    /* Of the current host. */
    char *host;
    const tmk_track *host_track;
    GPtrArray *made;   /* Owns the tracks. */
    GPtrArray *groups; /* Owns the groups. */
    GHashTable *found; /* By key: processes' tracks, and groups. */
    GHashTable *names;
    GHashTable *folders; /* By space. */
};

static unsigned hash_key(const void *data)
{
    const key *k = data;
    return (g_int64_hash(&k->first) * 1000003U + g_int64_hash(&k->second)) * 8U + (unsigned)k->kind;
}

static gboolean keys_equal(const void *left, const void *right)
{
    const key *a = left;
    const key *b = right;
    return a->kind == b->kind && a->first == b->first && a->second == b->second;
}

static void put(GHashTable *table, key where, void *value)
{
    g_hash_table_insert(table, g_memdup2(&where, sizeof where), value);
}

static void free_group(void *data)
{
    lane_group *group = data;
    tmk_lanes_free(group->lanes);
    g_ptr_array_unref(group->lane_tracks);
    g_free(group->label);
    g_free(group);
}

tmk_tracks *tmk_tracks_new(const tmk_export_format *format, void *writer,
                           const tmk_export_flows *flows, bool many_hosts)
{
    tmk_tracks *tracks = g_new(tmk_tracks, 1);
    *tracks = (tmk_tracks){
        .format = format,
        .writer = writer,
        .flows = flows,
        .many_hosts = many_hosts,
        .next_invented = FIRST_INVENTED_NUMBER,
        .taken = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL),
        .made = g_ptr_array_new_with_free_func(g_free),
        .groups = g_ptr_array_new_with_free_func(free_group),
        .found = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL),
        .names = g_hash_table_new_full(hash_key, keys_equal, g_free, g_free),
        .folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return tracks;
}

void tmk_tracks_free(tmk_tracks *tracks)
{
    g_hash_table_unref(tracks->taken);
    g_hash_table_unref(tracks->found);
    g_hash_table_unref(tracks->names);
    g_hash_table_unref(tracks->folders);
    g_ptr_array_unref(tracks->groups);
    g_ptr_array_unref(tracks->made);
    g_free(tracks->host);
    g_free(tracks);
}

void tmk_tracks_begin_host(tmk_tracks *tracks, const char *host)
{
    tracks->host = g_strdup(host);
}

void tmk_tracks_end_host(tmk_tracks *tracks)
{
    for (size_t i = 0; i < tracks->groups->len; i++) {
        tmk_lanes_finish(((lane_group *)tracks->groups->pdata[i])->lanes);
    }
    g_hash_table_remove_all(tracks->found);
    g_hash_table_remove_all(tracks->names);
    g_hash_table_remove_all(tracks->folders);
    g_ptr_array_set_size(tracks->groups, 0);
    g_ptr_array_set_size(tracks->made, 0);
    g_clear_pointer(&tracks->host, g_free);
    tracks->host_track = NULL;
}

void tmk_tracks_name(tmk_tracks *tracks, int64_t pid, int64_t tid, const char *name)
{
    put(tracks->names, (key){KEY_NAME, pid, tid}, g_strdup(name));
}

static const char *name_of(const tmk_tracks *tracks, int64_t pid, int64_t tid)
{
    const char *name = g_hash_table_lookup(tracks->names, &(key){KEY_NAME, pid, tid});
    return name != NULL ? name : "";
}

/* A pid or, with a `process`, a tid that nothing else has: `wanted` if that can be. */
static int64_t claim(tmk_tracks *tracks, const tmk_track *process, int64_t wanted)
{
    bool like_linux = tracks->format->linux_numbers;
    key number = {KEY_NUMBER, process != NULL && !like_linux ? process->shown_pid : -1, wanted};
    while (number.second < (like_linux ? 1 : 0) || number.second > INT32_MAX ||
           g_hash_table_contains(tracks->taken, &number)) {
        number.second = tracks->next_invented++;
    }
    put(tracks->taken, number, NULL);
    return number.second;
}

/* A track that is yet to be announced. It has its parent's numbers. */
static tmk_track *new_track(tmk_tracks *tracks, tmk_track_kind kind, const tmk_track *parent)
{
    tmk_track *track = g_new(tmk_track, 1);
    *track = parent != NULL ? *parent : (tmk_track){0};
    track->kind = kind;
    track->parent_uuid = track->uuid;
    track->uuid = ++tracks->last_uuid;
    g_ptr_array_add(tracks->made, track);
    return track;
}

static const tmk_track *announce(tmk_tracks *tracks, const tmk_track *track, const char *label,
                                 const char *name)
{
    tracks->format->track(tracks->writer, track, label, name);
    return track;
}

static const tmk_track *host_track(tmk_tracks *tracks)
{
    if (tracks->host_track == NULL) {
        tmk_track *track = new_track(tracks, TMK_TRACK_HOST, NULL);
        track->pid = track->shown_pid = claim(tracks, NULL, -1);
        tracks->host_track = announce(tracks, track, tracks->host, "");
    }
    return tracks->host_track;
}

/* Ends the label with the true number, if another is shown. */
static void tell_number(GString *label, const char *what, int64_t number, int64_t shown)
{
    if (number != shown) {
        g_string_append_printf(label, "%s(%s %" PRId64 ")", label->len > 0 ? " " : "", what,
                               number);
    }
}

static const tmk_track *process_of(tmk_tracks *tracks, const tmk_slice *slice)
{
    key where = {KEY_PROCESS, slice->pid, 0};
    tmk_track *track = g_hash_table_lookup(tracks->found, &where);
    if (track != NULL) {
        return track;
    }
    track = new_track(tracks, TMK_TRACK_PROCESS, NULL);
    track->pid = slice->pid;
    track->shown_pid = claim(tracks, NULL, slice->pid);
    put(tracks->found, where, track);
    const char *name = name_of(tracks, slice->pid, 0);
    g_autoptr(GString) label =
        g_string_new(*name == '\0' && slice->kind == TMK_SLICE_PROCESS ? slice->name : name);
    if (tracks->many_hosts) {
        g_string_prepend(g_string_prepend(label, label->len > 0 ? ": " : ""), tracks->host);
    }
    tell_number(label, "pid", track->pid, track->shown_pid);
    return announce(tracks, track, label->str, name);
}

static void end_slice(unsigned lane, int64_t span_id, int64_t end, void *data)
{
    const lane_group *group = data;
    const tmk_tracks *tracks = group->tracks;
    if (tracks->format->end != NULL) {
        tmk_span_flows flows = tmk_export_flows_of(tracks->flows, span_id);
        tracks->format->end(tracks->writer, group->lane_tracks->pdata[lane], end, &flows);
    }
}

/* The thread's own track is the group's first lane, and its others are labelled after it. */
static void add_thread(lane_group *group, int64_t tid)
{
    tmk_tracks *tracks = group->tracks;
    tmk_track *track = new_track(tracks, TMK_TRACK_THREAD, group->parent);
    bool is_main = tracks->format->linux_numbers && tid == track->pid;
    track->tid = tid;
    track->shown_tid = is_main ? track->shown_pid : claim(tracks, group->parent, tid);
    const char *name = tid != 0 ? name_of(tracks, track->pid, tid) : "";
    g_autoptr(GString) label = g_string_new(name);
    tell_number(label, "tid", tid, track->shown_tid);
    announce(tracks, track, label->str, name);
    g_ptr_array_add(group->lane_tracks, track);
    group->label = g_strdup_printf("%s %" PRId64 ", overlapping", *name ? name : "thread", tid);
}

static lane_group *group_of(tmk_tracks *tracks, const tmk_slice *slice, int64_t cpu)
{
    bool on_thread = slice->kind == TMK_SLICE_SYNC || slice->kind == TMK_SLICE_INSTANT;
    bool on_cpu = slice->kind == TMK_SLICE_SCHED;
    key where = on_thread ? (key){TMK_SLICE_SYNC, slice->pid, slice->tid}
                          : (key){(int)slice->kind, on_cpu ? cpu : slice->pid, 0};
    lane_group *group = g_hash_table_lookup(tracks->found, &where);
    if (group != NULL) {
        return group;
    }
    group = g_new(lane_group, 1);
    *group = (lane_group){.tracks = tracks,
                          .parent = on_cpu ? host_track(tracks) : process_of(tracks, slice),
                          .lanes = tmk_lanes_new(end_slice, group),
                          .lane_tracks = g_ptr_array_new()};
    g_ptr_array_add(tracks->groups, group);
    put(tracks->found, where, group);
    if (on_thread) {
        add_thread(group, slice->tid);
    } else if (on_cpu) {
        group->label = g_strdup_printf("CPU %" PRId64, cpu);
    } else {
        group->label = g_strdup(slice->kind == TMK_SLICE_ASYNC ? "async" : "process");
    }
    return group;
}

void tmk_tracks_add_slice(tmk_tracks *tracks, const tmk_slice *slice, int64_t cpu)
{
    lane_group *group = group_of(tracks, slice, cpu);
    unsigned lane = slice->kind == TMK_SLICE_INSTANT ? 0 : tmk_lanes_place(group->lanes, slice);
    if (lane == group->lane_tracks->len) {
        tmk_track *track = new_track(tracks, TMK_TRACK_LANE, group->parent);
        /* An async span is matched by its id, and can stay on its thread. */
        bool needs_tid = slice->kind != TMK_SLICE_ASYNC && !tracks->format->linux_numbers;
        track->tid = track->shown_tid = needs_tid ? claim(tracks, group->parent, -1) : -1;
        announce(tracks, track, group->label, "");
        g_ptr_array_add(group->lane_tracks, track);
    }
    tmk_span_flows flows = tmk_export_flows_of(tracks->flows, slice->id);
    tracks->format->begin(tracks->writer, group->lane_tracks->pdata[lane], slice, &flows);
}

const tmk_track *tmk_tracks_add_counter(tmk_tracks *tracks, const char *space, const char *label,
                                        const char *unit)
{
    const tmk_track *folder = g_hash_table_lookup(tracks->folders, space);
    if (folder == NULL) {
        folder =
            announce(tracks, new_track(tracks, TMK_TRACK_FOLDER, host_track(tracks)), space, "");
        g_hash_table_insert(tracks->folders, g_strdup(space), (void *)folder);
    }
    return announce(tracks, new_track(tracks, TMK_TRACK_COUNTER, folder), label, unit);
}
