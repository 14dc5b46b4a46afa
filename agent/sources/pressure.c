/* Pressure stall information. The kernel's own averages are left out: they follow from the totals.
 */
#include "agent/sources/fields.h"
#include "agent/sources/scan.h"
#include "base/clock.h"

#define TIME(name, help) TMK_TOTAL(name, name, "ns", help, .scale = TMK_US, .max_rate = TMK_SECOND)

enum {
    SOME,
    FULL
};

static const tmk_field fields[] = {
    [SOME] = TIME("some", "Time when at least one task waited for the resource"),
    [FULL] = TIME("full", "Time when every task that had work waited for the resource"),
};

static const struct {
    const char *name;
    const char *path;
    size_t last_field;
} resources[] = {
    {"cpu", "proc/pressure/cpu",
     SOME}, /* For a whole host its "full" is not measured, and reads 0. */
    {"memory", "proc/pressure/memory", FULL},
    {"io", "proc/pressure/io", FULL},
    {"irq", "proc/pressure/irq", FULL}, /* Few kernels are built with it. */
};

/* Either line may be missing. */
static size_t fill_resource(const char *text, size_t last_field, tmk_tile *tile)
{
    size_t count = 0;
    for (; *text != '\0'; text = tmk_scan_next_line(text)) {
        tmk_word key = tmk_scan_word(&text);
        for (size_t field = 0; field <= last_field; field++) {
            uint64_t total;
            if (tmk_word_is(key, fields[field].key) && tmk_scan_pressure(&text, &total)) {
                tmk_tile_set(tile, field, total);
                count++;
            }
        }
    }
    return count;
}

static bool explain_absence(tmk_host *host, GError **error)
{
    if (tmk_host_read(host, resources[0].path, error) != NULL) {
        return tmk_scan_fail(host, resources[0].path, error);
    }
    g_prefix_error(error, "pressure needs a kernel built with CONFIG_PSI and, on some, psi=1: ");
    return false;
}

static bool read_pressure(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    size_t count = 0;
    bool lacks_irq = context->state != NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(resources) - lacks_irq; i++) {
        const char *name = resources[i].name;
        g_autoptr(GError) problem = NULL;
        const char *text = tmk_host_read(context->host, resources[i].path, &problem);
        if (text != NULL) {
            count += fill_resource(text, resources[i].last_field,
                                   tmk_reading_tile(reading, name, strlen(name)));
        } else if (count > 0 && i + 1 == G_N_ELEMENTS(resources) &&
                   tmk_error_code(problem) == TMK_NOT_FOUND) {
            context->state = context; /* Looking for it costs as much as reading the rest. */
        }
    }
    return count > 0 || explain_absence(context->host, error);
}

const tmk_source tmk_source_pressure = {
    .name = "pressure",
    .help = "Time that tasks lost waiting for CPU, memory or disks",
    .tile_title = "resource",
    .fields = fields,
    .field_count = G_N_ELEMENTS(fields),
    .read = read_pressure,
};
