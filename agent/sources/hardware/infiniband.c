/* RDMA ports: InfiniBand, RoCE, iWARP and Omni-Path. Each file may cost a command to the adapter's
 * firmware, so the many counts of errors are a source of their own, which is read less often. */
#include "agent/sources/hardware/devices.h"
#include "base/clock.h"

/* Vendors' older drivers have some counters only in counters_ext. */
#define TRAFFIC(file, older, name, ...)                                                            \
    TMK_TOTAL("counters/" file "|counters_ext/" older, name, __VA_ARGS__)
/* The files count words of 4 bytes, whatever the link's width. */
#define DATA(file, name, help)                                                                     \
    TRAFFIC(file, file "_64", name, "bytes", help, .scale = 4, .ceiling = UINT32_MAX)
#define PACKETS(file, name, help) TRAFFIC(file, file "_64", name, "", help, .ceiling = UINT32_MAX)
#define CAST(file, name, help) TRAFFIC(file, "port_" file, name, "", help)
#define NARROW(file, bits, name, help)                                                             \
    TMK_TOTAL("counters/" file, name, "", help, .ceiling = (UINT64_C(1) << (bits)) - 1)
#define DRIVERS(file, name, ...) TMK_TOTAL("hw_counters/" file, name, "", __VA_ARGS__)
/* mlx5 counts for its queues in 32 bits, which wrap and do not stop. */
#define QUEUES(file, name, help) DRIVERS(file, name, help, .wraps_32 = true)

static const tmk_field traffic_fields[] = {
    DATA("port_rcv_data", "rx_bytes", "Data received"),
    DATA("port_xmit_data", "tx_bytes", "Data sent"),
    PACKETS("port_rcv_packets", "rx_packets", "Packets received"),
    PACKETS("port_xmit_packets", "tx_packets", "Packets sent"),
    CAST("unicast_rcv_packets", "rx_unicast", "Unicast packets received"),
    CAST("unicast_xmit_packets", "tx_unicast", "Unicast packets sent"),
    CAST("multicast_rcv_packets", "rx_multicast", "Multicast packets received"),
    CAST("multicast_xmit_packets", "tx_multicast", "Multicast packets sent"),
    NARROW("port_xmit_wait", 32, "tx_wait", "Ticks in which there was data to send and none went"),
    TMK_LEVEL("state", "state", "", "1 down, 2 initialising, 3 armed, 4 active"),
    TMK_LEVEL("phys_state", "physical_state", "", "2 polling, 3 disabled, 5 up, 6 recovering"),
    TMK_MEASURE("rate", "speed", "bytes/s", 8, "Rate of the link", .scale = 1000000000),
};

static const tmk_field error_fields[] = {
    NARROW("symbol_error", 16, "symbol_errors", "Minor errors on the physical lanes"),
    NARROW("link_error_recovery", 8, "link_recoveries", "Times that the link recovered"),
    NARROW("link_downed", 8, "link_downs", "Times that recovery failed and the link went down"),
    NARROW("local_link_integrity_errors", 4, "integrity_errors",
           "Times that physical errors passed their threshold"),
    NARROW("excessive_buffer_overrun_errors", 4, "buffer_overruns", "Overruns of the input buffer"),
    NARROW("port_rcv_errors", 16, "rx_errors", "Packets received with an error"),
    NARROW("port_rcv_remote_physical_errors", 16, "rx_remote_errors",
           "Packets received that were marked bad on the way"),
    NARROW("port_rcv_switch_relay_errors", 16, "rx_relay_errors",
           "Packets that the switch relay could not forward"),
    NARROW("port_rcv_constraint_errors", 8, "rx_constraint_errors",
           "Packets received and refused by a partition or filter"),
    NARROW("port_xmit_constraint_errors", 8, "tx_constraint_errors",
           "Packets not sent because of a partition or filter"),
    TMK_TOTAL("counters/port_rcv_discards", "rx_discards", "", "Packets received and discarded"),
    NARROW("port_xmit_discards", 16, "tx_discards",
           "Packets not sent because the port was down or congested"),
    NARROW("VL15_dropped", 16, "management_drops", "Management packets dropped for lack of room"),
    QUEUES("out_of_buffer", "out_of_buffer", "Packets dropped because no receive was posted"),
    QUEUES("out_of_sequence", "out_of_sequence", "Packets received out of sequence"),
    QUEUES("packet_seq_err", "sequence_naks", "Times that a peer reported a missing packet"),
    QUEUES("local_ack_timeout_err", "ack_timeouts", "Times that no acknowledgement came in time"),
    QUEUES("rnr_nak_retry_err", "not_ready_naks", "Times that a peer was not ready to receive"),
    DRIVERS("np_ecn_marked_roce_packets", "rx_congestion_marks", "RoCE packets marked by ECN"),
    DRIVERS("np_cnp_sent", "tx_congestion_notices", "Congestion notices sent"),
    DRIVERS("rp_cnp_handled", "rx_congestion_notices", "Congestion notices that slowed sending"),
};

static void find_ports(tmk_search *search, const char *adapter, const char *name)
{
    g_autofree char *ports = g_build_filename(adapter, "ports", NULL);
    g_auto(GStrv) numbers = tmk_sysfs_list(ports, "[0-9]*");
    for (char **number = numbers; *number != NULL; number++) {
        g_autofree char *folder = g_build_filename(ports, *number, NULL);
        tmk_device_bind_keys(tmk_search_add(search, folder, "%s/%s", name, *number),
                             search->context->fields, 0, search->context->field_count);
    }
}

const tmk_source tmk_source_infiniband = {
    .name = "infiniband",
    .help = "Traffic and state of RDMA ports",
    .tile_title = "port",
    TMK_DEVICES(traffic_fields, "RDMA ports", "sys/class/infiniband", "*", .find = find_ports),
};

const tmk_source tmk_source_infiniband_errors = {
    .name = "infiniband_errors",
    .help = "Errors, losses and congestion of RDMA ports",
    .tile_title = "port",
    .interval_ns = 10 * TMK_SECOND,
    TMK_DEVICES(error_fields, "RDMA ports that count errors", "sys/class/infiniband", "*",
                .find = find_ports),
};
