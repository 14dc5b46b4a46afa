/* Which members of a group of peers lie apart from the rest, on one measure.
 *
 * Threads: any. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
    TMK_LEAST_PEERS = 3
};

typedef struct {
    const char *host, *tile;
    double value;
    double error; /* How far its own changes over time may have moved the value; 0 if unknown. */
    bool is_odd;  /* Set by tmk_peers_judge, */
    double p;     /* with the chance that so many peers hold one like it; NaN if too few to say. */
} tmk_peer;

typedef struct {
    double risk;         /* The greatest `p` that counts. */
    double usual_spread; /* The tmk_peers_spread that 9 in 10 measures stay within. */
} tmk_peer_rules;

/* These take at least TMK_LEAST_PEERS tmk_peer, and sort them by value. */
void tmk_peers_judge(GArray *peers, const tmk_peer_rules *rules);

/* How far they lie from their median, as the logarithm of a ratio; NaN if most are equal. */
double tmk_peers_spread(GArray *peers);
