/* Whoever can write a module can run code as the agent. So its file, and every folder on the way to
 * it, may be writable only by root, the agent's user and the owner of the agent's executable, or by
 * the groups of those three. */
#pragma once

#include "base/error.h"

/* The real path of the file, which is the one to load. The caller frees it. */
char *tmk_module_trusted_path(const char *path, GError **error);
