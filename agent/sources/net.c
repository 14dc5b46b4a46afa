/* Network interfaces. */
#include "agent/sources/fields.h"
#include "agent/sources/net_files.h"
#include "agent/sources/scan.h"

#define COUNT(name, help) TMK_TOTAL(NULL, name, "", help)

/* In the order of the columns. */
static const tmk_field fields[] = {
    TMK_TOTAL(NULL, "rx_bytes", "bytes", "Data received"),
    COUNT("rx_packets", "Packets received"),
    COUNT("rx_errors", "Bad packets received"),
    COUNT("rx_dropped", "Packets received and dropped, or missed by the device"),
    COUNT("rx_fifo_errors", "Overruns of the device's receive buffer"),
    COUNT("rx_frame_errors", "Packets received with a wrong length, alignment or checksum"),
    COUNT("rx_compressed", "Compressed packets received"),
    COUNT("rx_multicast", "Multicast packets received"),
    TMK_TOTAL(NULL, "tx_bytes", "bytes", "Data sent"),
    COUNT("tx_packets", "Packets sent"),
    COUNT("tx_errors", "Packets that could not be sent"),
    COUNT("tx_dropped", "Packets dropped before sending"),
    COUNT("tx_fifo_errors", "Underruns of the device's send buffer"),
    COUNT("tx_collisions", "Collisions while sending"),
    COUNT("tx_carrier_errors", "Sends that failed because of the link"),
    COUNT("tx_compressed", "Compressed packets sent"),
};

/* The host's ends of containers' links, as Docker, Calico and Cilium name them. */
static const char *const excluded[] = {"veth*", "cali*", "lxc????????????", NULL};

static bool open_interfaces(tmk_source_context *context, G_GNUC_UNUSED GError **error)
{
    context->state = (void *)tmk_net_files_find(context->host);
    return true;
}

static bool read_interfaces(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    const tmk_net_files *files = context->state;
    const char *text = tmk_host_read(context->host, files->dev, error);
    if (text == NULL) {
        return false;
    }
    for (; *text != '\0'; text = tmk_scan_next_line(text)) {
        /* A name cannot hold a colon, and the headings have none. */
        tmk_word name = tmk_scan_label(&text);
        if (name.length > 0 && name.start[name.length] == ':') {
            tmk_tile *tile = tmk_reading_tile(reading, name.start, name.length);
            tmk_scan_columns(&text, tile, G_N_ELEMENTS(fields));
        }
    }
    if (files->warning != NULL) {
        tmk_reading_partial(reading, "%s", files->warning);
    }
    return true;
}

const tmk_source tmk_source_net = {
    .name = "net",
    .help = "Traffic of network interfaces",
    .tile_title = "interface",
    .fields = fields,
    .field_count = G_N_ELEMENTS(fields),
    .exclude = excluded,
    .open = open_interfaces,
    .read = read_interfaces,
};
