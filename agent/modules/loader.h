/* Loads a module into this process and checks what it says of itself. It is never unloaded.
 *
 * Threads: the main thread of a module's process. */
#pragma once

#include "agent/modules/include/telemark_module.h"
#include "base/error.h"

/* Fills in `module` in this version's shapes, whichever the file was built with. The caller frees
 * its `streams`, also after a failure. */
bool tmk_module_load(const char *path, tmk_module *module, GError **error);

/* The rule for the names of modules and of streams. */
#define TMK_MODULE_NAME_RULE "1 to 64 of a-z, 0-9, '_' and '-', beginning with a letter"
bool tmk_module_is_name(const char *name);
