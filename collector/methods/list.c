#include "collector/methods/method.h"

/* Every method. X(NAME) is tmk_method_NAME, of NAME.c. */
#define METHODS(X)                                                                                 \
    X(publish)                                                                                     \
    X(orders)                                                                                      \
    X(answer)                                                                                      \
    X(trigger)                                                                                     \
    X(sql)                                                                                         \
    X(export)                                                                                      \
    X(metrics)                                                                                     \
    X(status)                                                                                      \
    X(flush)                                                                                       \
    X(capture)                                                                                     \
    X(delete_capture)                                                                              \
    X(tune)                                                                                        \
    X(check_store)                                                                                 \
    X(backup)

#define DECLARE(name) extern const tmk_method tmk_method_##name;
METHODS(DECLARE)

#define ADDRESS(name) &tmk_method_##name,
const tmk_method *const tmk_methods[] = {METHODS(ADDRESS) NULL};

int tmk_method_find(const char *full_name)
{
    for (int i = 0; tmk_methods[i] != NULL; i++) {
        const char *service = tmk_methods[i]->service->name;
        size_t length = strlen(service);
        if (strncmp(full_name, service, length) == 0 && full_name[length] == '/' &&
            g_str_equal(full_name + length + 1, tmk_methods[i]->name)) {
            return i;
        }
    }
    return -1;
}
