#include "collector/methods/method.h"

#include "collector/capture_log.h"

static void serve(const tmk_services *services, tmk_rpc_call *call, const void *request)
{
    tmk_capture_log_delete(services->writer, call,
                           ((const Telemark__V1__DeleteCaptureRequest *)request)->id);
}

const tmk_method tmk_method_delete_capture = {
    .service = &telemark__v1__admin__descriptor,
    .name = "DeleteCapture",
    .serve = serve,
};
