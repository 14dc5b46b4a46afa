/* TCP, UDP and IP, which share three files. Their keys are those that nstat prints. */
#include "agent/sources/fields.h"
#include "agent/sources/keys.h"
#include "agent/sources/net_files.h"

#define COUNT(key, name, help) TMK_TOTAL(key, name, "", help)

static const tmk_field tcp_fields[] = {
    TMK_LEVEL("TcpCurrEstab", "established", "", "Connections that are open"),
    COUNT("TcpActiveOpens", "active_opens", "Connections that this host began"),
    COUNT("TcpPassiveOpens", "passive_opens", "Connections that this host accepted"),
    COUNT("TcpAttemptFails", "failed_opens", "Connections that failed while opening"),
    COUNT("TcpEstabResets", "resets", "Open connections that were reset"),
    COUNT("TcpInSegs", "rx_segments", "Segments received"),
    COUNT("TcpOutSegs", "tx_segments", "Segments sent, without retransmissions"),
    COUNT("TcpRetransSegs", "retransmits", "Segments sent again"),
    COUNT("TcpInErrs", "rx_errors", "Bad segments received"),
    COUNT("TcpOutRsts", "tx_resets", "Resets sent"),
    COUNT("TcpExtTCPTimeouts", "timeouts", "Retransmission timers that ran out"),
    COUNT("TcpExtTCPSynRetrans", "syn_retransmits", "SYN and SYN-ACK segments sent again"),
    COUNT("TcpExtListenOverflows", "listen_overflows", "Connections that met a full accept queue"),
    COUNT("TcpExtListenDrops", "listen_drops", "Connections that listeners dropped, for any cause"),
    COUNT("TcpExtTCPOFOQueue", "out_of_order", "Segments queued because they came out of order"),
    COUNT("TcpExtTCPRcvQDrop", "rx_queue_drops", "Segments dropped for want of socket memory"),
    COUNT("TcpExtSyncookiesSent", "syncookies_sent", "SYN cookies sent"),
    COUNT("TcpExtSyncookiesRecv", "syncookies_received", "Good SYN cookies received"),
    COUNT("TcpExtSyncookiesFailed", "syncookies_failed", "Bad SYN cookies received"),
};

static const tmk_field udp_fields[] = {
    COUNT("UdpInDatagrams", "rx_datagrams", "IPv4 datagrams delivered"),
    COUNT("UdpOutDatagrams", "tx_datagrams", "IPv4 datagrams sent"),
    COUNT("UdpNoPorts", "no_port", "IPv4 datagrams for a port with no listener"),
    COUNT("UdpInErrors", "rx_errors", "IPv4 datagrams not delivered for another cause"),
    COUNT("UdpRcvbufErrors", "rx_buffer_errors", "IPv4 datagrams that met a full receive buffer"),
    COUNT("UdpSndbufErrors", "tx_buffer_errors", "IPv4 datagrams that met a full send buffer"),
    COUNT("UdpLiteInErrors", "lite_rx_errors", "IPv4 UDP-Lite datagrams not delivered"),
    COUNT("Udp6InDatagrams", "v6_rx_datagrams", "IPv6 datagrams delivered"),
    COUNT("Udp6OutDatagrams", "v6_tx_datagrams", "IPv6 datagrams sent"),
    COUNT("Udp6NoPorts", "v6_no_port", "IPv6 datagrams for a port with no listener"),
    COUNT("Udp6InErrors", "v6_rx_errors", "IPv6 datagrams not delivered for another cause"),
    COUNT("Udp6RcvbufErrors", "v6_rx_buffer_errors",
          "IPv6 datagrams that met a full receive buffer"),
    COUNT("Udp6SndbufErrors", "v6_tx_buffer_errors", "IPv6 datagrams that met a full send buffer"),
    COUNT("UdpLite6InErrors", "v6_lite_rx_errors", "IPv6 UDP-Lite datagrams not delivered"),
};

static const tmk_field ip_fields[] = {
    TMK_LEVEL("IpForwarding", "forwarding", "", "1 if the host routes IPv4 packets, 2 if not"),
    TMK_TOTAL("IpExtInOctets", "rx_bytes", "bytes", "IPv4 data received", .stream.leads = true),
    TMK_TOTAL("IpExtOutOctets", "tx_bytes", "bytes", "IPv4 data sent"),
    COUNT("IcmpInMsgs", "icmp_rx_messages", "ICMP messages received"),
    COUNT("IcmpOutMsgs", "icmp_tx_messages", "ICMP messages sent"),
    COUNT("IcmpInErrors", "icmp_rx_errors", "Bad ICMP messages received"),
    TMK_TOTAL("Ip6InOctets", "v6_rx_bytes", "bytes", "IPv6 data received"),
    TMK_TOTAL("Ip6OutOctets", "v6_tx_bytes", "bytes", "IPv6 data sent"),
    COUNT("Icmp6InMsgs", "v6_icmp_rx_messages", "ICMPv6 messages received"),
    COUNT("Icmp6OutMsgs", "v6_icmp_tx_messages", "ICMPv6 messages sent"),
    COUNT("Icmp6InErrors", "v6_icmp_rx_errors", "Bad ICMPv6 messages received"),
};

typedef struct {
    tmk_keys keys;
    const tmk_net_files *files;
} protocol_state;

static bool open_protocol(tmk_source_context *context, G_GNUC_UNUSED GError **error)
{
    protocol_state *state = context->state = g_new(protocol_state, 1);
    tmk_keys_init(&state->keys, context->fields, context->field_count);
    state->files = tmk_net_files_find(context->host);
    return true;
}

static void close_protocol(tmk_source_context *context)
{
    g_free(context->state);
}

/* A line of names and a line of values, both after their label: a key is the label and a name. */
static size_t fill_section(const tmk_keys *keys, tmk_word label, const char *names,
                           const char *values, tmk_tile *tile)
{
    size_t count = 0;
    char key[64];
    for (tmk_word name = tmk_scan_word(&names); name.length > 0; name = tmk_scan_word(&names)) {
        int field = -1;
        if (label.length + name.length <= sizeof key) {
            memcpy(mempcpy(key, label.start, label.length), name.start, name.length);
            field = tmk_keys_find(keys, (tmk_word){key, label.length + name.length});
        }
        uint64_t number;
        if (tmk_scan_number(&values, &number) && field >= 0) {
            tmk_tile_set(tile, (size_t)field, number);
            count++;
        }
    }
    return count;
}

/* Reads the sections whose labels start with `initial`, which spares each source the others'. */
static size_t fill_sections(const tmk_keys *keys, const char *text, char initial, tmk_tile *tile)
{
    size_t count = 0;
    for (; *text != '\0'; text = tmk_scan_next_line(text)) {
        if (*text == initial) {
            tmk_word label = tmk_scan_label(&text);
            const char *values = tmk_scan_next_line(text);
            if (strncmp(values, label.start, label.length + 1) == 0) {
                tmk_scan_label(&values);
                count += fill_section(keys, label, text, values, tile);
                text = values;
            }
        }
    }
    return count;
}

typedef struct {
    char initial;
    bool in_netstat;
    bool in_snmp6;
} protocol;

static bool read_protocol(tmk_source_context *context, tmk_reading *reading, protocol wanted,
                          GError **error)
{
    const protocol_state *state = context->state;
    const tmk_net_files *files = state->files;
    const char *text = tmk_host_read(context->host, files->snmp, error);
    if (text == NULL) {
        return false;
    }
    tmk_tile *tile = tmk_reading_tile(reading, "", 0);
    if (fill_sections(&state->keys, text, wanted.initial, tile) == 0) {
        return tmk_scan_fail(context->host, files->snmp, error);
    }
    if (wanted.in_netstat) {
        g_autoptr(GError) missing = NULL;
        text = tmk_host_read(context->host, files->netstat, &missing);
        if (text != NULL) {
            fill_sections(&state->keys, text, wanted.initial, tile);
        } else {
            tmk_reading_partial(reading, "%s", missing->message);
        }
    }
    /* A host without IPv6 has no such file, and lacks nothing. */
    text = wanted.in_snmp6 ? tmk_host_read(context->host, files->snmp6, NULL) : NULL;
    if (text != NULL) {
        tmk_keys_fill(&state->keys, text, tile);
    }
    if (files->warning != NULL) {
        tmk_reading_partial(reading, "%s", files->warning);
    }
    return true;
}

static bool read_tcp(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    return read_protocol(context, reading, (protocol){.initial = 'T', .in_netstat = true}, error);
}

static bool read_udp(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    return read_protocol(context, reading, (protocol){.initial = 'U', .in_snmp6 = true}, error);
}

static bool read_ip(tmk_source_context *context, tmk_reading *reading, GError **error)
{
    protocol ip_and_icmp = {.initial = 'I', .in_netstat = true, .in_snmp6 = true};
    return read_protocol(context, reading, ip_and_icmp, error);
}

const tmk_source tmk_source_tcp = {
    .name = "tcp",
    .help = "TCP connections and segments, over IPv4 and IPv6",
    .fields = tcp_fields,
    .field_count = G_N_ELEMENTS(tcp_fields),
    .open = open_protocol,
    .read = read_tcp,
    .close = close_protocol,
};

const tmk_source tmk_source_udp = {
    .name = "udp",
    .help = "UDP datagrams",
    .fields = udp_fields,
    .field_count = G_N_ELEMENTS(udp_fields),
    .open = open_protocol,
    .read = read_udp,
    .close = close_protocol,
};

const tmk_source tmk_source_ip = {
    .name = "ip",
    .help = "IP and ICMP traffic",
    .fields = ip_fields,
    .field_count = G_N_ELEMENTS(ip_fields),
    .open = open_protocol,
    .read = read_ip,
    .close = close_protocol,
};
