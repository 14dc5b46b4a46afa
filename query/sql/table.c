/* SQLite's virtual table interface, over tmk_table. */
#include "query/sql/table.h"

#include <math.h>
#include <xxhash.h>

typedef struct {
    sqlite3_vtab base;
    tmk_session *session;
    const tmk_table *table;
} virtual_table;

typedef struct {
    sqlite3_vtab_cursor base;
    const tmk_table *table;
    void *state;
    tmk_filter filter;
    bool at_end;
} virtual_cursor;

/* A plan is three characters for each condition that xFilter gets. */
enum {
    PLAN_COLUMN,
    PLAN_OPERATION,
    PLAN_REMARK,
    PLAN_STEP
};

enum {
    NO_REMARK = '-',
    IS_LITERAL = 'l',
    IS_CHECKED_AGAIN = 'c' /* An argument that SQLite will also compare with its column. */
};

/* SQLite heeds `omit` only for so many of a table's conditions. */
enum {
    OMITTED_CONDITIONS = 16
};

static const char operations[] = {SQLITE_INDEX_CONSTRAINT_EQ,  SQLITE_INDEX_CONSTRAINT_GT,
                                  SQLITE_INDEX_CONSTRAINT_GE,  SQLITE_INDEX_CONSTRAINT_LT,
                                  SQLITE_INDEX_CONSTRAINT_LE,  SQLITE_INDEX_CONSTRAINT_GLOB,
                                  SQLITE_INDEX_CONSTRAINT_LIKE};

static int connect_table(sqlite3 *handle, void *data, int argc, const char *const *argv,
                         sqlite3_vtab **result, char **message)
{
    (void)argc, (void)message;
    const tmk_table *const *table = tmk_tables;
    while (strcmp((*table)->name, argv[0]) != 0) {
        table++;
    }
    g_assert((*table)->column_count <= TMK_TABLE_MAX_COLUMNS);
    g_autoptr(GString) declaration = g_string_new("CREATE TABLE x(");
    for (int i = 0; i < (*table)->column_count; i++) {
        const tmk_column *column = &(*table)->columns[i];
        g_string_append_printf(declaration, "%s\"%s\" %s%s", i > 0 ? ", " : "", column->name,
                               column->type,
                               column->hidden || column->use == TMK_AS_ARGUMENT ? " HIDDEN" : "");
    }
    int code = sqlite3_declare_vtab(handle, g_string_append_c(declaration, ')')->str);
    if (code == SQLITE_OK) {
        virtual_table *created = g_new(virtual_table, 1);
        *created = (virtual_table){.session = data, .table = *table};
        *result = &created->base;
    }
    return code;
}

static int disconnect_table(sqlite3_vtab *table)
{
    const tmk_session *session = ((virtual_table *)table)->session;
    if (session->is_guest) {
        tmk_db_drop_statements(session->db);
    }
    g_free(table);
    return SQLITE_OK;
}

static bool can_use(const tmk_column *column, sqlite3_index_info *info, int index)
{
    int operation = info->aConstraint[index].op;
    bool equality = operation == SQLITE_INDEX_CONSTRAINT_EQ;
    bool pattern =
        operation == SQLITE_INDEX_CONSTRAINT_GLOB || operation == SQLITE_INDEX_CONSTRAINT_LIKE;
    switch (column->use) {
    case TMK_BY_INTEGER:
        return !pattern && memchr(operations, operation, sizeof operations) != NULL;
    case TMK_BY_TEXT:
        return pattern ||
               (equality && sqlite3_stricmp(sqlite3_vtab_collation(info, index), "BINARY") == 0);
    case TMK_AS_ARGUMENT:
        return equality;
    default:
        return false;
    }
}

static bool is_plain_text(sqlite3_value *value)
{
    return value != NULL && sqlite3_value_type(value) == SQLITE_TEXT &&
           strlen((const char *)sqlite3_value_text(value)) == (size_t)sqlite3_value_bytes(value);
}

static bool has_arguments(const tmk_table *table)
{
    for (int i = 0; i < table->column_count; i++) {
        if (table->columns[i].use == TMK_AS_ARGUMENT) {
            return true;
        }
    }
    return false;
}

/* A scan for one side of an OR is given each argument twice. A table of rows has no such scans. */
static bool is_checked_again(const tmk_table *table, const sqlite3_index_info *info, int index)
{
    int equalities = 0;
    for (int i = 0; i < info->nConstraint; i++) {
        equalities += info->aConstraint[i].iColumn == info->aConstraint[index].iColumn &&
                      info->aConstraint[i].op == SQLITE_INDEX_CONSTRAINT_EQ &&
                      info->aConstraint[i].usable;
    }
    return index >= OMITTED_CONDITIONS || (equalities > 1 && table->rows_source == NULL);
}

static void use_condition(GString *plan, const tmk_table *table, sqlite3_index_info *info,
                          int index)
{
    const struct sqlite3_index_constraint *condition = &info->aConstraint[index];
    const tmk_column *column = &table->columns[condition->iColumn];
    bool is_argument = column->use == TMK_AS_ARGUMENT;
    sqlite3_value *literal = NULL;
    int remark =
        sqlite3_vtab_rhs_value(info, index, &literal) == SQLITE_OK ? IS_LITERAL : NO_REMARK;
    const char *operation = memchr(operations, condition->op, sizeof operations);
    g_string_append_printf(
        plan, "%c%c%c", 'A' + condition->iColumn, 'a' + (int)(operation - operations),
        is_argument && is_checked_again(table, info, index) ? IS_CHECKED_AGAIN : remark);
    info->aConstraintUsage[index].argvIndex = (int)(plan->len / PLAN_STEP);
    info->aConstraintUsage[index].omit =
        is_argument ||
        (column->exact && condition->op == SQLITE_INDEX_CONSTRAINT_EQ && is_plain_text(literal));
}

static int plan_query(sqlite3_vtab *base, sqlite3_index_info *info)
{
    const tmk_table *table = ((virtual_table *)base)->table;
    g_autoptr(GString) plan = g_string_new(NULL);
    unsigned given = 0;
    unsigned withheld = 0;
    double rows = 1e9;
    for (int i = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *condition = &info->aConstraint[i];
        if (condition->iColumn < 0 || !can_use(&table->columns[condition->iColumn], info, i)) {
            continue;
        }
        const tmk_column *column = &table->columns[condition->iColumn];
        unsigned bit = column->use == TMK_AS_ARGUMENT ? 1U << condition->iColumn : 0;
        withheld |= condition->usable ? 0 : bit;
        if (!condition->usable || (given & bit)) {
            continue;
        }
        given |= bit;
        use_condition(plan, table, info, i);
        double gain = MAX(column->gain, 1);
        rows /= condition->op == SQLITE_INDEX_CONSTRAINT_EQ ? gain : cbrt(gain);
    }
    if (withheld & ~given) {
        return SQLITE_CONSTRAINT; /* An argument comes from a table that must be read first. */
    }
    info->estimatedRows = (sqlite3_int64)MAX(rows, 1);
    /* SQLite prices each side of an OR without the arguments. If it then took a scan for each side,
     * it would check the arguments again. */
    info->estimatedCost = (100 + rows) * (given == 0 && has_arguments(table) ? 1e9 : 1);
    info->idxStr = sqlite3_mprintf("%s", plan->str);
    info->needToFreeIdxStr = 1;
    return info->idxStr != NULL ? SQLITE_OK : SQLITE_NOMEM;
}

/* A subquery opens and closes its cursor for every row outside it, so a closed one is kept, with
 * whatever it has cached, until the query ends. */
static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **result)
{
    virtual_table *table = (virtual_table *)base;
    tmk_session_enter(table->session);
    table->session->open_cursors++;
    void *parked = NULL;
    g_hash_table_steal_extended(table->session->parked, table->table, NULL, &parked);
    virtual_cursor *cursor = parked;
    if (cursor == NULL) {
        cursor = g_new0(virtual_cursor, 1);
        cursor->table = table->table;
        cursor->state = table->table->open(table->session, table->table);
    }
    *result = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    virtual_table *table = (virtual_table *)cursor->pVtab;
    table->session->open_cursors--;
    g_hash_table_insert(table->session->parked, (void *)table->table, cursor);
    return SQLITE_OK;
}

void tmk_table_free_parked(void *cursor)
{
    virtual_cursor *parked = cursor;
    parked->table->close(parked->state);
    tmk_filter_clear(&parked->filter);
    g_free(parked);
}

static int next_row(sqlite3_vtab_cursor *base)
{
    virtual_cursor *cursor = (virtual_cursor *)base;
    cursor->at_end = cursor->filter.impossible || !cursor->table->next(cursor->state);
    tmk_session *session = ((virtual_table *)base->pVtab)->session;
    if (tmk_db_ok(session->db)) {
        return SQLITE_OK;
    }
    g_autofree char *message = tmk_session_tell_failure(session);
    sqlite3_free(base->pVtab->zErrMsg);
    base->pVtab->zErrMsg = sqlite3_mprintf("%s", message);
    return SQLITE_ERROR;
}

static void warn_of_text(tmk_db *db, const tmk_column *column)
{
    bool is_time = strcmp(column->type, TMK_SQL_TIMESTAMP) == 0;
    if (is_time || strcmp(column->type, TMK_SQL_DURATION) == 0) {
        tmk_db_warn(db, "%s is in nanoseconds, and any text counts as greater; compare it with %s",
                    column->name,
                    is_time ? "ago('10m'), or unixepoch('2026-03-01 14:03') * ns('1s')"
                            : "ns('10ms')");
    }
}

/* NULL equals nothing, so if SQLite checks such an argument again it drops every row. */
static void refuse_null(tmk_db *db, const tmk_table *table, const tmk_column *column)
{
    tmk_db_fail(db, g_error_new(TMK_ERROR, TMK_INVALID_ARGUMENT,
                                "%s: with these conditions SQLite cannot pass NULL as '%s'; give a "
                                "value, or leave it out and name later arguments in WHERE",
                                table->name, column->name));
}

static void add_condition(virtual_cursor *cursor, tmk_db *db, const char *step,
                          sqlite3_value *value)
{
    int index = step[PLAN_COLUMN] - 'A';
    int operation = (unsigned char)operations[step[PLAN_OPERATION] - 'a'];
    const tmk_column *column = &cursor->table->columns[index];
    if (column->use == TMK_BY_TEXT) {
        tmk_filter_add_text(&cursor->filter, index, operation, step[PLAN_REMARK] == IS_LITERAL,
                            value);
    } else if (column->use == TMK_BY_INTEGER) {
        if (!tmk_filter_add_integer(&cursor->filter, index, operation, value)) {
            warn_of_text(db, column);
        }
    } else if (step[PLAN_REMARK] == IS_CHECKED_AGAIN && sqlite3_value_type(value) == SQLITE_NULL) {
        refuse_null(db, cursor->table, column);
        cursor->filter.impossible = true;
    } else {
        cursor->filter.arguments[index] = sqlite3_value_dup(value);
    }
}

static int start_scan(sqlite3_vtab_cursor *base, int number, const char *plan, int argc,
                      sqlite3_value **argv)
{
    (void)number;
    virtual_cursor *cursor = (virtual_cursor *)base;
    tmk_filter_reset(&cursor->filter);
    for (int i = 0; i < argc; i++, plan += PLAN_STEP) {
        add_condition(cursor, ((virtual_table *)base->pVtab)->session->db, plan, argv[i]);
    }
    if (!cursor->filter.impossible) {
        cursor->table->start(cursor->state, &cursor->filter);
    }
    return next_row(base);
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    return ((virtual_cursor *)base)->at_end;
}

static int column_of(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    virtual_cursor *cursor = (virtual_cursor *)base;
    if (cursor->table->columns[column].use != TMK_AS_ARGUMENT) {
        cursor->table->column(cursor->state, column, result);
    } else if (cursor->filter.arguments[column] != NULL) {
        sqlite3_result_value(result, cursor->filter.arguments[column]);
    }
    return SQLITE_OK;
}

uint64_t tmk_identity(const int64_t *numbers, size_t count)
{
    return XXH3_64bits(numbers, count * sizeof *numbers);
}

uint64_t tmk_identity_with_text(uint64_t identity, const char *text)
{
    return text != NULL ? XXH3_64bits_withSeed(text, strlen(text) + 1, identity) : identity;
}

static int rowid_of(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    virtual_cursor *cursor = (virtual_cursor *)base;
    *rowid = (sqlite3_int64)cursor->table->identity(cursor->state);
    return SQLITE_OK;
}

static const sqlite3_module module = {
    .xConnect = connect_table,
    .xDisconnect = disconnect_table,
    .xBestIndex = plan_query,
    .xOpen = open_cursor,
    .xClose = close_cursor,
    .xFilter = start_scan,
    .xNext = next_row,
    .xEof = is_at_end,
    .xColumn = column_of,
    .xRowid = rowid_of,
};

void tmk_tables_register(tmk_session *session)
{
    for (const tmk_table *const *table = tmk_tables; *table != NULL; table++) {
        tmk_db_result(session->db, sqlite3_create_module(tmk_db_handle(session->db), (*table)->name,
                                                         &module, session));
    }
}
