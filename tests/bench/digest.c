/* bench-digest STORE: reads the hosts' samples through SQL, and prints their digest as JSON. */
#include "tests/bench/digest.h"

#include "query/sql/engine.h"
#include "schema/limits.h"

static bool add_rows(const Telemark__V1__SqlResponse *part, void *digest, GError **error)
{
    for (size_t i = 0; i < part->n_rows; i++) {
        Telemark__V1__Value **row = part->rows[i]->values;
        if (row[4]->kind_case != TELEMARK__V1__VALUE__KIND_REAL) {
            return tmk_fail(error, TMK_DATA_LOSS, "a value of %s is not a double", row[1]->text);
        }
        digest_add(digest, digest_text(row[0]->text, 0), digest_series(row[1]->text, row[2]->text),
                   row[3]->integer, row[4]->real);
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "Usage: bench-digest STORE\n");
        return 2;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_engine) engine = tmk_engine_open(argv[1], &error);
    Telemark__V1__SqlRequest request = TELEMARK__V1__SQL_REQUEST__INIT;
    request.sql = "SELECT host, name, tile, ts, value FROM samples"
                  " WHERE host <> '" TMK_OWN_HOST "'";
    sample_digest digest = {0};
    if (engine == NULL || !tmk_engine_query(engine, &request, add_rows, &digest, &error)) {
        fprintf(stderr, "bench-digest: %s\n", error->message);
        return 1;
    }
    printf("{");
    digest_print(&digest);
    printf("}\n");
    return 0;
}
