#include "extension/routines.h"

#define SQLITE_CORE /* For the struct of routines, without the macros that rename the functions.   \
                     */
#include <sqlite3ext.h>
#include <stdarg.h>

typedef void (*release)(void *);
typedef void (*call)(sqlite3_context *, int, sqlite3_value **);
typedef void (*finish)(sqlite3_context *);

static const sqlite3_api_routines *api;

void tmk_use_routines(const sqlite3_api_routines *routines)
{
    api = routines;
}

int sqlite3_libversion_number(void)
{
    return api->libversion_number();
}

char *sqlite3_mprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = api->vmprintf(format, arguments);
    va_end(arguments);
    return text;
}

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
#define PASS(type, name, parameters, ...) type sqlite3_##name parameters { return api->name(__VA_ARGS__); }
#define DO(name, parameters, ...) void sqlite3_##name parameters { api->name(__VA_ARGS__); }

PASS(void *, aggregate_context, (sqlite3_context *a, int b), a, b)
PASS(int, bind_blob64, (sqlite3_stmt *a, int b, const void *c, sqlite3_uint64 d, release e), a, b, c, d, e)
PASS(int, bind_double, (sqlite3_stmt *a, int b, double c), a, b, c)
PASS(int, bind_int64, (sqlite3_stmt *a, int b, sqlite3_int64 c), a, b, c)
PASS(int, bind_null, (sqlite3_stmt *a, int b), a, b)
PASS(int, bind_text, (sqlite3_stmt *a, int b, const char *c, int d, release e), a, b, c, d, e)
PASS(int, blob_bytes, (sqlite3_blob *a), a)
PASS(int, blob_close, (sqlite3_blob *a), a)
PASS(int, blob_open, (sqlite3 *a, const char *b, const char *c, const char *d, sqlite3_int64 e, int f, sqlite3_blob **g), a, b, c, d, e, f, g)
PASS(int, blob_read, (sqlite3_blob *a, void *b, int c, int d), a, b, c, d)
PASS(int, busy_timeout, (sqlite3 *a, int b), a, b)
PASS(int, close, (sqlite3 *a), a)
PASS(const void *, column_blob, (sqlite3_stmt *a, int b), a, b)
PASS(int, column_bytes, (sqlite3_stmt *a, int b), a, b)
PASS(int, column_count, (sqlite3_stmt *a), a)
PASS(const char *, column_decltype, (sqlite3_stmt *a, int b), a, b)
PASS(double, column_double, (sqlite3_stmt *a, int b), a, b)
PASS(int, column_int, (sqlite3_stmt *a, int b), a, b)
PASS(sqlite3_int64, column_int64, (sqlite3_stmt *a, int b), a, b)
PASS(const char *, column_name, (sqlite3_stmt *a, int b), a, b)
PASS(const unsigned char *, column_text, (sqlite3_stmt *a, int b), a, b)
PASS(int, column_type, (sqlite3_stmt *a, int b), a, b)
PASS(sqlite3 *, context_db_handle, (sqlite3_context *a), a)
PASS(int, create_function, (sqlite3 *a, const char *b, int c, int d, void *e, call f, call g, finish h), a, b, c, d, e, f, g, h)
PASS(int, create_function_v2, (sqlite3 *a, const char *b, int c, int d, void *e, call f, call g, finish h, release i), a, b, c, d, e, f, g, h, i)
PASS(int, create_module, (sqlite3 *a, const char *b, const sqlite3_module *c, void *d), a, b, c, d)
PASS(const char *, db_filename, (sqlite3 *a, const char *b), a, b)
PASS(int, declare_vtab, (sqlite3 *a, const char *b), a, b)
PASS(int, errcode, (sqlite3 *a), a)
PASS(const char *, errmsg, (sqlite3 *a), a)
PASS(const char *, errstr, (int a), a)
PASS(int, exec, (sqlite3 *a, const char *b, sqlite3_callback c, void *d, char **e), a, b, c, d, e)
PASS(int, file_control, (sqlite3 *a, const char *b, int c, void *d), a, b, c, d)
PASS(const char *, filename_wal, (const char *a), a)
PASS(int, finalize, (sqlite3_stmt *a), a)
DO(free, (void *a), a)
PASS(int, get_autocommit, (sqlite3 *a), a)
PASS(void *, get_auxdata, (sqlite3_context *a, int b), a, b)
PASS(int, open_v2, (const char *a, sqlite3 **b, int c, const char *d), a, b, c, d)
PASS(int, prepare_v2, (sqlite3 *a, const char *b, int c, sqlite3_stmt **d, const char **e), a, b, c, d, e)
PASS(int, prepare_v3, (sqlite3 *a, const char *b, int c, unsigned d, sqlite3_stmt **e, const char **f), a, b, c, d, e, f)
PASS(void *, realloc64, (void *a, sqlite3_uint64 b), a, b)
PASS(int, reset, (sqlite3_stmt *a), a)
DO(result_double, (sqlite3_context *a, double b), a, b)
DO(result_error, (sqlite3_context *a, const char *b, int c), a, b, c)
DO(result_error_code, (sqlite3_context *a, int b), a, b)
DO(result_error_nomem, (sqlite3_context *a), a)
DO(result_int, (sqlite3_context *a, int b), a, b)
DO(result_int64, (sqlite3_context *a, sqlite3_int64 b), a, b)
DO(result_null, (sqlite3_context *a), a)
DO(result_text, (sqlite3_context *a, const char *b, int c, release d), a, b, c, d)
DO(result_value, (sqlite3_context *a, sqlite3_value *b), a, b)
DO(set_auxdata, (sqlite3_context *a, int b, void *c, release d), a, b, c, d)
PASS(int, step, (sqlite3_stmt *a), a)
PASS(int, strglob, (const char *a, const char *b), a, b)
PASS(int, stricmp, (const char *a, const char *b), a, b)
PASS(int, strlike, (const char *a, const char *b, unsigned c), a, b, c)
PASS(int, system_errno, (sqlite3 *a), a)
PASS(void *, user_data, (sqlite3_context *a), a)
PASS(const void *, value_blob, (sqlite3_value *a), a)
PASS(int, value_bytes, (sqlite3_value *a), a)
PASS(double, value_double, (sqlite3_value *a), a)
PASS(sqlite3_value *, value_dup, (const sqlite3_value *a), a)
DO(value_free, (sqlite3_value *a), a)
PASS(int, value_int, (sqlite3_value *a), a)
PASS(sqlite3_int64, value_int64, (sqlite3_value *a), a)
PASS(int, value_numeric_type, (sqlite3_value *a), a)
PASS(const unsigned char *, value_text, (sqlite3_value *a), a)
PASS(int, value_type, (sqlite3_value *a), a)
PASS(const char *, vtab_collation, (sqlite3_index_info *a, int b), a, b)
PASS(int, vtab_rhs_value, (sqlite3_index_info *a, int b, sqlite3_value **c), a, b, c)
/* NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
