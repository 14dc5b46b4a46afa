/* The rule of docs/path.md by brute force. It recurses, sorts nothing, keeps nothing, and shares no
 * code with the product. */
#pragma once

#include "tests/unit/analysis/drawn_graph.h"

/* As board_path gives it. The graph must span less than a second, and link only spans. */
char *plain_path(const drawn_graph *drawn, int root, bool upstream);
