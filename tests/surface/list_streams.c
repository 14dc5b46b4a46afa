/* Prints the built-in sources and their streams, whatever hardware this host has. */
#include "agent/sources/source.h"

#include <stdio.h>

int main(void)
{
    for (const tmk_source *const *each = tmk_sources; *each != NULL; each++) {
        const tmk_source *source = *each;
        printf("source %s\n", source->name);
        for (size_t i = 0; i < source->field_count; i++) {
            const tmk_stream *stream = &source->fields[i].stream;
            printf("%s.%s: %s '%s'\n", source->space != NULL ? source->space : source->name,
                   stream->name, tmk_stream_kind_name(stream->kind),
                   stream->unit != NULL ? stream->unit : "");
        }
    }
    return 0;
}
