#include "tests/fuzz/sample_program.h"

void sample_program_record(uint32_t tile_count)
{
    TMK_SPAN_AS(span, "fuzz", "span");
    TMK_SPAN_ARGS(span, tmk_arg_string("text", "value"), tmk_arg_bool("flag", true));
    TMK_INSTANT_ARGS("fuzz", "instant", tmk_arg_double("real", 1));
    TMK_COUNTER("a.b", 1);
    tmk_flow(span, TMK_ROLE_STEP, 1);
    tmk_declare_link(TMK_RELATION_LABEL, tmk_declare_entity("e"), tmk_declare_label("l"), 0);
    tmk_app_space *space = tmk_app_space_new("space", "help", "tile", tile_count);
    const tmk_app_stream stream = {
        sizeof stream,    TMK_CELL_BYTE,   .style = TMK_STYLE_ENUM,
        .name = "stream", .enum_count = 2, .enum_names = (const char *[]){"a", "b"}};
    tmk_app_space_summarize(space, tmk_app_space_add_stream(space, &stream), (double[]){1, 2}, 2);
    tmk_app_space_send(space, "event");
    tmk_app_space_free(space);
}
