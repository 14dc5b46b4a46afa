#include "agent/frame_ring.h"

#include "base/clock.h"
#include "base/memtrack.h"
#include "schema/bytes.h"

static const tmk_memory_owner owner = {.name = "high-rate counters"};

/* A frame, with its cells, then which are present, then its tiles' flags. */
typedef struct {
    GList link;
    size_t bytes;
    const char *source;
    tmk_frame frame;
    tmk_cell cells[];
} held;

struct tmk_frame_ring {
    tmk_batcher *batcher;
    size_t limit_bytes;

    GMutex lock;
    GCond stopped;
    bool stopping;
    GQueue frames; /* Of held, oldest first. */
    size_t bytes;
    GArray *wanted; /* The windows of recent captures. */
    uint64_t handed;
};

tmk_frame_ring *tmk_frame_ring_new(tmk_batcher *batcher, size_t limit_bytes)
{
    tmk_frame_ring *ring = g_new(tmk_frame_ring, 1);
    *ring = (tmk_frame_ring){
        .batcher = batcher, .limit_bytes = limit_bytes, .wanted = tmk_windows_new()};
    g_mutex_init(&ring->lock);
    g_cond_init(&ring->stopped);
    return ring;
}

static void drop(tmk_frame_ring *ring, held *one)
{
    g_queue_unlink(&ring->frames, &one->link);
    ring->bytes -= one->bytes;
    tmk_memtrack_give_back(&owner, one->bytes);
    tmk_layout_unref(one->frame.layout);
    g_clear_pointer(&one->frame.note, g_bytes_unref);
    g_free(one);
}

void tmk_frame_ring_free(tmk_frame_ring *ring)
{
    while (ring->frames.head != NULL) {
        drop(ring, ring->frames.head->data);
    }
    g_array_unref(ring->wanted);
    g_cond_clear(&ring->stopped);
    g_mutex_clear(&ring->lock);
    g_free(ring);
}

static void keep(tmk_frame_ring *ring, const char *source, const tmk_frame *frame)
{
    size_t tiles = frame->layout->tile_count;
    size_t cells = tiles * frame->layout->space->stream_count;
    size_t bytes = sizeof(held) + cells * (sizeof(tmk_cell) + 1) + tiles;
    held *one = g_malloc(bytes);
    uint8_t *present = (uint8_t *)(one->cells + cells);
    *one = (held){.link.data = one, .bytes = bytes, .source = source};
    one->frame = (tmk_frame){.layout = tmk_layout_ref(frame->layout),
                             .ts = frame->ts,
                             .cells = memcpy(one->cells, frame->cells, cells * sizeof(tmk_cell)),
                             .present = memcpy(present, frame->present, cells),
                             .tile_flags = memcpy(present + cells, frame->tile_flags, tiles),
                             .note = frame->note != NULL ? g_bytes_ref(frame->note) : NULL};
    g_queue_push_tail_link(&ring->frames, &one->link);
    ring->bytes += bytes;
    tmk_memtrack_take(&owner, bytes);
    while (ring->bytes > ring->limit_bytes) {
        drop(ring, ring->frames.head->data);
    }
}

static bool holds(tmk_window window, int64_t ts)
{
    return ts >= window.start_ns && ts < window.end_ns;
}

static void hand_over(tmk_frame_ring *ring, const char *source, const tmk_frame *frame)
{
    tmk_batcher_add_frame(ring->batcher, source, frame);
    ring->handed++;
}

void tmk_frame_ring_add(tmk_frame_ring *ring, const char *source, const tmk_frame *frame)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&ring->lock);
    tmk_windows_forget(ring->wanted, frame->ts - TMK_MINUTE);
    for (guint i = 0; i < ring->wanted->len; i++) {
        if (holds(g_array_index(ring->wanted, tmk_window, i), frame->ts)) {
            hand_over(ring, source, frame);
            return;
        }
    }
    keep(ring, source, frame);
}

uint64_t tmk_frame_ring_begin(tmk_frame_ring *ring, tmk_window window)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&ring->lock);
    uint64_t mark = ring->handed;
    tmk_windows_add(ring->wanted, window);
    for (GList *link = ring->frames.head, *next; link != NULL; link = next) {
        next = link->next;
        held *one = link->data;
        if (holds(window, one->frame.ts)) {
            hand_over(ring, one->source, &one->frame);
            drop(ring, one);
        }
    }
    return mark;
}

bool tmk_frame_ring_finish(tmk_frame_ring *ring, int64_t end_ns, uint64_t mark, uint64_t *frames)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&ring->lock);
    int64_t left_ns;
    while ((left_ns = tmk_saturating_sub(end_ns, tmk_clock_boot_ns())) > 0 && !ring->stopping) {
        g_cond_wait_until(&ring->stopped, &ring->lock,
                          g_get_monotonic_time() + left_ns / TMK_US + 1);
    }
    *frames = ring->handed - mark;
    return left_ns <= 0;
}

void tmk_frame_ring_stop(tmk_frame_ring *ring)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&ring->lock);
    ring->stopping = true;
    g_cond_broadcast(&ring->stopped);
}
