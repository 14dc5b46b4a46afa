#include "collector/forward/frame_pages.h"

typedef struct {
    const tmk_frame_pages *pages;
    tmk_forward_job *job;
    int64_t host;
    tmk_window window; /* What is left of the space. */
    bool has_begun;    /* The space. */

    /* The page. */
    size_t samples;
    tmk_range ts;
    int64_t last_ms;
} reading;

static size_t count_samples(const tmk_frame_table *table, size_t row)
{
    size_t count = 0;
    for (guint tile = 0; tile < table->tiles->len; tile++) {
        for (size_t column = 0; column < table->columns; column++) {
            count += tmk_tile_types(table, table->tiles->pdata[tile], column)[row] != TMK_ABSENT;
        }
    }
    return count;
}

static bool admit(reading *self, const tmk_frame_table *table, size_t row)
{
    int64_t ts = table->keys[TMK_KEY_TS][row];
    tmk_range span = self->ts;
    tmk_range_widen(&span, ts);
    bool may_end = self->samples > 0 && (!self->has_begun || tmk_floor_ms(ts) != self->last_ms);
    if (may_end && (self->samples >= self->pages->page_samples ||
                    tmk_saturating_sub(span.last, span.first) > self->pages->page_span_ns)) {
        self->window.ts.first = ts;
        return false;
    }
    self->ts = span;
    self->last_ms = tmk_floor_ms(ts);
    self->samples += count_samples(table, row);
    return true;
}

/* False once the page is full. */
static bool take_slice(reading *self, const tmk_host_space *space, const tmk_frame_slice *slice)
{
    const tmk_frame_pages *pages = self->pages;
    const tmk_frame_table *table = slice->table;
    tmk_frame_slice run = {.table = table, .first = slice->first};
    for (size_t row = slice->first; row <= slice->end; row++) {
        bool wanted = row < slice->end &&
                      tmk_range_holds(self->window.arrival, table->keys[TMK_KEY_ARRIVAL][row]);
        if (wanted && admit(self, table, row)) {
            if (!self->has_begun && pages->begin_space != NULL) {
                pages->begin_space(space, table->keys[TMK_KEY_TS][row], pages->data);
            }
            self->has_begun = true;
            continue;
        }
        run.end = row;
        if (run.first < run.end) {
            pages->take(space, &run, pages->data);
        }
        if (wanted) {
            return false;
        }
        run.first = row + 1;
    }
    return true;
}

static bool fill_page(reading *self, const tmk_host_space *space)
{
    g_autoptr(tmk_frame_scan) scan =
        tmk_host_space_scan(self->job->catalog, self->host, space, self->window);
    for (tmk_frame_slice slice; tmk_frame_scan_next(scan, &slice);) {
        if (!take_slice(self, space, &slice)) {
            return false;
        }
    }
    return true;
}

bool tmk_frame_pages_read(const tmk_frame_pages *pages, tmk_forward_job *job, int64_t host,
                          tmk_range arrival)
{
    reading self = {.pages = pages, .job = job, .host = host, .ts = TMK_RANGE_NONE};
    g_autoptr(GPtrArray) spaces = tmk_host_spaces(job->catalog, host, NULL);
    for (guint i = 0; i < spaces->len; i++) {
        self.window = (tmk_window){TMK_RANGE_ALL, arrival};
        self.has_begun = false;
        while (!fill_page(&self, spaces->pdata[i])) {
            if (!pages->turn_page(pages->data)) {
                return false;
            }
            self.samples = 0;
            self.ts = TMK_RANGE_NONE;
        }
    }
    return tmk_db_ok(job->db);
}
