/* Who is publishing: the Origin of this run, and the HostInfo of this host. */
#pragma once

#include "agent/state.h"
#include "schema/message.h"

typedef struct {
    Telemark__V1__Origin origin;
    Telemark__V1__HostInfo host_info;
    const char *root;
    /* What those point to. */
    uint8_t agent_id[TMK_UUID_BYTES], boot_id[TMK_UUID_BYTES];
    GStringChunk *texts;
    GPtrArray *labels;
} tmk_identity;

/* The caller owns the result. */
tmk_identity *tmk_identity_new(const tmk_options *options, const tmk_state *state);
void tmk_identity_free(tmk_identity *identity);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_identity, tmk_identity_free)

/* Those that are online now, or 0 if that cannot be read. */
uint32_t tmk_identity_count_cpus(const tmk_identity *identity);

/* By --host, or else the kernel. Borrowed. */
const char *tmk_host_name_of(const tmk_options *options);

/* The checks of --host and --labels. */
bool tmk_check_host_name(const char *text, GError **error);
bool tmk_check_labels(const char *text, GError **error);
