/* Memory errors. A controller counts each error, and so does the place where it was found. They
 * have streams of their own, so that a sum over tiles counts an error once. */
#include "agent/sources/hardware/devices.h"
#include "base/clock.h"

enum {
    FIRST_OF_ROW = 4,
    FIRST_OF_DIMM = 6
};

#define ERRORS(key, name, help) TMK_TOTAL(key, name, "", help)

static const tmk_field fields[] = {
    ERRORS("ce_count", "corrected", "Errors that the controller corrected"),
    ERRORS("ue_count", "uncorrected", "Errors that the controller could not correct"),
    ERRORS("ce_noinfo_count", "unplaced_corrected", "Corrected errors whose place is unknown"),
    ERRORS("ue_noinfo_count", "unplaced_uncorrected", "Uncorrected errors whose place is unknown"),
    [FIRST_OF_ROW] = ERRORS("ce_count", "row_corrected", "Corrected errors in a chip-select row"),
    ERRORS("ue_count", "row_uncorrected", "Uncorrected errors in a chip-select row"),
    [FIRST_OF_DIMM] = ERRORS("dimm_ce_count", "dimm_corrected", "Corrected errors in a module"),
    ERRORS("dimm_ue_count", "dimm_uncorrected", "Uncorrected errors in a module"),
};

static tmk_device *add_dimm(tmk_search *search, const char *folder, const char *whole,
                            const char *part, const char *label_file)
{
    g_autofree char *label = tmk_sysfs_text(folder, label_file);
    return tmk_search_add(search, folder, "%s/%s%s%s", whole, part, label != NULL ? ":" : "",
                          label != NULL ? label : "");
}

static bool find_dimms(tmk_search *search, const char *controller, const char *name)
{
    g_auto(GStrv) entries = tmk_sysfs_list(controller, "[dr][ia][mn][mk][0-9]*"); /* dimm, rank */
    bool found = false;
    for (char **entry = entries; *entry != NULL; entry++) {
        g_autofree char *folder = g_build_filename(controller, *entry, NULL);
        tmk_device *dimm = add_dimm(search, folder, name, *entry, "dimm_label");
        tmk_device_bind_keys(dimm, fields, FIRST_OF_DIMM, G_N_ELEMENTS(fields));
        found |= dimm->files->len > 0;
    }
    return found;
}

static void find_channels(tmk_search *search, const tmk_device *row)
{
    g_auto(GStrv) channels = tmk_sysfs_list(row->folder, "ch[0-9]*_ce_count");
    for (char **channel = channels; *channel != NULL; channel++) {
        *strchr(*channel, '_') = '\0';
        g_autofree char *label = g_strconcat(*channel, "_dimm_label", NULL);
        g_autofree char *corrected = g_strconcat(*channel, "_ce_count", NULL);
        g_autofree char *uncorrected = g_strconcat(*channel, "_ue_count", NULL);
        tmk_device *dimm = add_dimm(search, row->folder, row->name, *channel, label);
        tmk_device_bind(dimm, FIRST_OF_DIMM, corrected);
        tmk_device_bind(dimm, FIRST_OF_DIMM + 1, uncorrected);
    }
}

/* Rows and channels are the older view of the same modules. */
static void find_controller(tmk_search *search, const char *controller, const char *name)
{
    tmk_device_bind_keys(tmk_search_add(search, controller, "%s", name), fields, 0, FIRST_OF_ROW);
    if (find_dimms(search, controller, name)) {
        return;
    }
    g_auto(GStrv) entries = tmk_sysfs_list(controller, "csrow[0-9]*");
    for (char **entry = entries; *entry != NULL; entry++) {
        g_autofree char *folder = g_build_filename(controller, *entry, NULL);
        tmk_device *row = tmk_search_add(search, folder, "%s/%s", name, *entry);
        tmk_device_bind_keys(row, fields, FIRST_OF_ROW, FIRST_OF_DIMM);
        find_channels(search, row);
    }
}

const tmk_source tmk_source_edac = {
    .name = "edac",
    .help = "Errors in ECC memory",
    .tile_title = "part",
    .interval_ns = 10 * TMK_SECOND,
    TMK_DEVICES(fields, "memory controllers that report errors", "sys/devices/system/edac/mc",
                "mc[0-9]*", .find = find_controller),
};
