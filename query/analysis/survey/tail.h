/* How surprising a value is among others, whose distribution may have heavy tails.
 *
 * Threads: any. */
#pragma once

#include <stddef.h>

/* The chance that one more value lies as far as `distance` from the center, or further, given how
 * far the others lie; they are all above 0, and there is at least one. Student's distributions from
 * very heavy to normal are fitted, with a scale of at least `noise`, and each has its say by how
 * well it fits. So a few values, or some that lie far out, make for a cautious answer. */
double tmk_tail_chance(const double *others, size_t count, double noise, double distance);
