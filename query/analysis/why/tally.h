/* Adds up amounts by key, and ranks the keys. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uintptr_t key; /* A number, or a pointer to a text that is kept once. */
    double amount;
} tmk_count;

typedef struct tmk_tally tmk_tally;

tmk_tally *tmk_tally_new(void);
void tmk_tally_free(tmk_tally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_tally, tmk_tally_free)

void tmk_tally_add(tmk_tally *tally, uintptr_t key, double amount);
double tmk_tally_amount(const tmk_tally *tally, uintptr_t key);
double tmk_tally_total(const tmk_tally *tally);

/* Of tmk_count, the greatest first; equal ones as they came. It is valid until the next add. */
const GArray *tmk_tally_ranked(tmk_tally *tally);

/* The first of those, or zeros. */
tmk_count tmk_tally_top(tmk_tally *tally);
