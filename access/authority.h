/* A small certificate authority in the access folder. Clients trust the authority, so the
 * collector's own certificate can be renewed, or get more names, with no change on any of them.
 *
 * Threads: any. */
#pragma once

#include "access/folder.h"

/* Makes what is missing. Issues the collector's certificate anew, and sets *issued, if it lacks one
 * of `names` (DNS names and IP addresses), has lost its key or ends within a year. It keeps the
 * names that it had. Gives all its names, `names` first. The caller owns them. */
GStrv tmk_authority_provide(const tmk_folder *folder, const char *const *names, bool *issued,
                            GError **error);
