/* GET / and the page's other files, which are built into the program. They hold no data, and so
 * need no token. */
#include "collector/http/routes.h"

#include "tmk_web_files.h"

static const char *const types[][2] = {
    {".html", "text/html; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

static const tmk_embedded_file *find_file(const char *path)
{
    const char *name = g_str_equal(path, "/") ? "index.html" : path + (*path == '/');
    for (const tmk_embedded_file *file = tmk_web_files; file->name != NULL; file++) {
        if (g_str_equal(file->name, name)) {
            return file;
        }
    }
    return NULL;
}

static bool claims(const char *path)
{
    return find_file(path) != NULL;
}

static const char *type_of(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (g_str_has_suffix(name, types[i][0])) {
            return types[i][1];
        }
    }
    return TMK_HTTP_TEXT;
}

/* Another site may link to the page, which is told so: it must not run SQL from that link unasked.
 */
static void serve(tmk_exchange *exchange)
{
    const tmk_embedded_file *file = find_file(exchange->path);
    GString *text = g_string_new_len((const char *)file->bytes, (gssize)file->size);
    const char *site = tmk_exchange_header(exchange, "Sec-Fetch-Site");
    if (g_str_has_suffix(file->name, ".html") && site != NULL && g_str_has_suffix(site, "-site")) {
        g_string_replace(text, "<html ", "<html data-foreign ", 1);
    }
    g_autoptr(GBytes) body = g_string_free_to_bytes(text);
    tmk_exchange_send(exchange, MHD_HTTP_OK, type_of(file->name), body, NULL);
}

const tmk_route tmk_route_page = {.claims = claims, .serve = serve};
