/* Tells what the store's writer is in the middle of, by the statements that SQLite runs for it.
 * So a test can show where its faults landed, with no hook in the product. */
#pragma once

#include <stdint.h>

typedef enum {
    CHORE_CREATION,
    CHORE_INGEST,
    CHORE_IMPORT,
    CHORE_COMPACTION,
    CHORE_ROLLUP,
    CHORE_RETENTION,
    CHORE_SHRINKING,
    CHORE_CHECKPOINT, /* One that the writer asks for, as at a clean stop. */
    CHORES
} chore;

extern const char *const chore_names[CHORES];

typedef struct {
    unsigned doing; /* A bit for each chore of the transaction that is open, or being committed. */

    /* If `countdown` is not 0, the process gets SIGKILL from a timer of the kernel's, `delay_ns`
     * after so many statements of the `target`. */
    chore target;
    int countdown;
    int64_t delay_ns;
} witness;

/* Watches each connection that this process opens from now on. */
void witness_start(witness *record);

/* For a process that has the library soak-witness preloaded: a file that holds its record. */
#define WITNESS_VARIABLE "TMK_WITNESS"
