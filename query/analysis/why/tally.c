#include "query/analysis/why/tally.h"

struct tmk_tally {
    GArray *counts;
    GArray *ranked;     /* NULL until it is asked for. */
    GHashTable *places; /* A key's index in `counts`, plus one. */
    double total;
};

tmk_tally *tmk_tally_new(void)
{
    tmk_tally *tally = g_new(tmk_tally, 1);
    *tally = (tmk_tally){.counts = g_array_new(FALSE, FALSE, sizeof(tmk_count)),
                         .places = g_hash_table_new(NULL, NULL)};
    return tally;
}

void tmk_tally_free(tmk_tally *tally)
{
    g_array_unref(tally->counts);
    g_clear_pointer(&tally->ranked, g_array_unref);
    g_hash_table_unref(tally->places);
    g_free(tally);
}

void tmk_tally_add(tmk_tally *tally, uintptr_t key, double amount)
{
    size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(tally->places, GSIZE_TO_POINTER(key)));
    if (place == 0) {
        place = g_array_append_vals(tally->counts, &(tmk_count){.key = key}, 1)->len;
        g_hash_table_insert(tally->places, GSIZE_TO_POINTER(key), GSIZE_TO_POINTER(place));
    }
    g_array_index(tally->counts, tmk_count, place - 1).amount += amount;
    tally->total += amount;
    g_clear_pointer(&tally->ranked, g_array_unref);
}

double tmk_tally_amount(const tmk_tally *tally, uintptr_t key)
{
    size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(tally->places, GSIZE_TO_POINTER(key)));
    return place > 0 ? g_array_index(tally->counts, tmk_count, place - 1).amount : 0;
}

double tmk_tally_total(const tmk_tally *tally)
{
    return tally->total;
}

static int greatest_first(const void *left, const void *right)
{
    const tmk_count *a = left;
    const tmk_count *b = right;
    return (a->amount < b->amount) - (a->amount > b->amount);
}

const GArray *tmk_tally_ranked(tmk_tally *tally)
{
    if (tally->ranked == NULL) {
        tally->ranked = g_array_copy(tally->counts);
        g_array_sort(tally->ranked, greatest_first);
    }
    return tally->ranked;
}

tmk_count tmk_tally_top(tmk_tally *tally)
{
    const GArray *ranked = tmk_tally_ranked(tally);
    return ranked->len > 0 ? g_array_index(ranked, tmk_count, 0) : (tmk_count){0};
}
