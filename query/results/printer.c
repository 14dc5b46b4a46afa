#include "query/results/printer.h"

GStrv tmk_printer_distinct_names(Telemark__V1__Column *const *columns, size_t count)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    GStrv names = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++) { /* A name that is given wins over one that is made. */
        if (!g_hash_table_contains(taken, columns[i]->name)) {
            names[i] = g_strdup(columns[i]->name);
            g_hash_table_add(taken, names[i]);
        }
    }
    for (size_t i = 0; i < count; i++) {
        for (int copy = 2; names[i] == NULL; copy++) {
            g_autofree char *name = g_strdup_printf("%s:%d", columns[i]->name, copy);
            if (!g_hash_table_contains(taken, name)) {
                names[i] = g_steal_pointer(&name);
                g_hash_table_add(taken, names[i]);
            }
        }
    }
    return names;
}
