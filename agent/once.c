/* --once: one reading of every source, on stdout. */
#include "agent/listing.h"
#include "agent/modes.h"
#include "agent/probe.h"
#include "base/json.h"
#include "base/log.h"

#include <inttypes.h>

static const tmk_listing_column columns[] = {
    {.name = "name"}, {.name = "tile"}, {.name = "value", .number = true}, {.name = "unit"}};

static void list_stream(tmk_listing *listing, const tmk_frame *frame, size_t index)
{
    const tmk_layout *layout = frame->layout;
    const tmk_stream *stream = &layout->space->streams[index];
    g_autofree char *name = tmk_space_counter_name(layout->space, index);
    for (size_t tile = 0; tile < layout->tile_count; tile++) {
        size_t cell = tmk_frame_index(frame, tile, index);
        if (!frame->present[cell]) {
            continue;
        }
        char value[G_ASCII_DTOSTR_BUF_SIZE];
        if (stream->real) {
            tmk_json_format_double(value, frame->cells[cell].real);
        } else {
            g_snprintf(value, sizeof value, "%" PRId64, frame->cells[cell].integer);
        }
        tmk_listing_add(listing, (const char *[]){name, layout->tiles[tile], value, stream->unit});
    }
}

static bool all_are_off(const tmk_probe *probe, const tmk_plan *plan)
{
    for (size_t i = 0; i < plan->source_count; i++) {
        if (tmk_probe_result_of(probe, i).state != TMK_SOURCE_OFF) {
            return false;
        }
    }
    return true;
}

int tmk_agent_once(const tmk_options *options, const tmk_plan *plan)
{
    tmk_probe *probe = tmk_probe_run(plan);
    g_auto(tmk_listing) listing = tmk_listing_new(columns, G_N_ELEMENTS(columns));
    tmk_agent_format format = (tmk_agent_format)tmk_options_int(options, "format");
    /* Most hosts lack some hardware. That is news only to a person who faces an empty table. */
    bool is_empty = format == TMK_FORMAT_TABLE && all_are_off(probe, plan);
    for (size_t i = 0; i < plan->source_count; i++) {
        tmk_probe_result result = tmk_probe_result_of(probe, i);
        if (result.state == TMK_SOURCE_OFF ? is_empty && plan->sources[i].enabled
                                           : result.state != TMK_SOURCE_OK) {
            tmk_log_warn("%s is %s: %s", result.source->name, tmk_source_state_name(result.state),
                         result.reason);
        }
        for (size_t s = 0; result.frame != NULL && s < result.frame->layout->space->stream_count;
             s++) {
            list_stream(&listing, result.frame, s);
        }
    }
    g_autoptr(GError) error = NULL;
    bool printed = tmk_listing_print(&listing, format, &error);
    return tmk_probe_finish(probe, printed ? TMK_EXIT_OK : tmk_log_failure(error));
}
