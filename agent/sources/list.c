#include "agent/sources/source.h"

const tmk_source *const tmk_sources[] = {
    NULL,
};

const tmk_source *tmk_source_find(const char *name)
{
    for (const tmk_source *const *source = tmk_sources; *source != NULL; source++) {
        const char *space = (*source)->space;
        if (g_ascii_strcasecmp(name, (*source)->name) == 0 ||
            (space != NULL && g_ascii_strcasecmp(name, space) == 0)) {
            return *source;
        }
    }
    return NULL;
}
