#include "collector/methods/method.h"

#include "collector/worker_channel.h"
#include "query/results/printer.h"

enum {
    TEXT_PART_BYTES = 1 << 20
};

static bool send_rows(const Telemark__V1__SqlResponse *part, void *data G_GNUC_UNUSED,
                      GError **error)
{
    return tmk_worker_reply(&part->base, error);
}

typedef struct {
    const tmk_printer *printer;
    void *state;
    GString *text;
} printing;

static bool send_text(printing *self, Telemark__V1__SqlResponse part, GError **error)
{
    part.n_rows = 0;
    bool sent = true;
    for (size_t at = 0; sent && (at == 0 || at < self->text->len); at += TEXT_PART_BYTES) {
        part.text = (ProtobufCBinaryData){MIN(self->text->len - at, TEXT_PART_BYTES),
                                          (uint8_t *)self->text->str + at};
        sent = tmk_worker_reply(&part.base, error);
        part.n_columns = part.n_units = part.n_warnings = 0;
    }
    g_string_truncate(self->text, 0);
    return sent;
}

static bool print_rows(const Telemark__V1__SqlResponse *part, void *data, GError **error)
{
    printing *self = data;
    self->state = self->state ?: self->printer->begin(part->columns, part->n_columns, self->text);
    for (size_t i = 0; i < part->n_rows; i++) {
        self->printer->add_row(self->state, part->rows[i], self->text);
    }
    return send_text(self, *part, error);
}

static bool run_sql(tmk_engine *engine, const void *message, GError **error)
{
    static const tmk_printer *const printers[] = {
        [TELEMARK__V1__ROW_FORMAT__ROW_FORMAT_JSON] = &tmk_printer_json,
        [TELEMARK__V1__ROW_FORMAT__ROW_FORMAT_CSV] = &tmk_printer_csv};
    const Telemark__V1__SqlRequest *request = message;
    if ((size_t)request->format >= G_N_ELEMENTS(printers)) {
        return tmk_fail(error, TMK_UNIMPLEMENTED, "this collector has no row format %d",
                        (int)request->format);
    }
    if (printers[request->format] == NULL) {
        return tmk_engine_query(engine, request, send_rows, NULL, error);
    }
    g_autoptr(GString) text = g_string_new(NULL);
    printing self = {.printer = printers[request->format], .text = text};
    bool done = tmk_engine_query(engine, request, print_rows, &self, error);
    if (done && self.printer->end != NULL) {
        self.printer->end(self.state, text);
        done = send_text(&self, (Telemark__V1__SqlResponse)TELEMARK__V1__SQL_RESPONSE__INIT, error);
    }
    g_clear_pointer(&self.state, self.printer->release);
    return done;
}

const tmk_method tmk_method_sql = {
    .service = &telemark__v1__query__descriptor,
    .name = "Sql",
    .roles = TMK_FOR_READ,
    .query = run_sql,
};
