/* Another system's HTTP address, with its credentials: what the forwarders and the CLI post to.
 *
 * Threads: one at a time for each. A post waits for the network. */
#pragma once

#include "base/error.h"
#include "base/options.h"

/* The rows of the options that go with the option `name`, which holds the URL. */
#define TMK_ENDPOINT_OPTIONS(name_, whom)                                                          \
    {.name = name_ "-auth-file",                                                                   \
     .placeholder = "FILE",                                                                        \
     .help = "The file that holds USER:PASSWORD, or a bearer token, for " whom},                   \
        {.name = name_ "-auth",                                                                    \
         .secret = true,                                                                           \
         .no_flag = true,                                                                          \
         .help = "Those credentials themselves, instead of a file"},                               \
        {.name = name_ "-ca",                                                                      \
         .placeholder = "FILE",                                                                    \
         .help = "The authorities that may vouch for " whom ". Empty: the system's"},              \
    {                                                                                              \
        .name = name_ "-headers", .type = TMK_OPTION_LIST, .placeholder = "NAME:VALUE,...",        \
        .check = tmk_endpoint_check_headers, .help = "Further HTTP headers for " whom              \
    }

/* Options' checks. An empty URL passes. */
bool tmk_endpoint_check_url(const char *text, GError **error);
bool tmk_endpoint_check_headers(const char *text, GError **error);

typedef struct tmk_endpoint tmk_endpoint;

/* At `url`, with the options that go with `name`. Fails if the credentials cannot be read. */
tmk_endpoint *tmk_endpoint_new(const tmk_options *options, const char *name, const char *url,
                               GError **error);
void tmk_endpoint_free(tmk_endpoint *endpoint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_endpoint, tmk_endpoint_free)

/* Without its query, which may hold a secret. */
const char *tmk_endpoint_name(const tmk_endpoint *endpoint);

typedef struct {
    const char *const *parameters; /* NAME=VALUE, unescaped, for the URL. It ends with NULL. */
    const char *const *headers;    /* Likewise NAME: VALUE. Either may be NULL. */
    const void *body;
    size_t size;
    int64_t timeout_ns; /* 0: none. */

    /* Optional. `take` borrows the body of a successful answer, in parts. */
    bool (*take)(const char *bytes, size_t size, void *data, GError **error);
    bool (*is_cancelled)(void *data);
    void *data;
} tmk_post;

typedef struct {
    long status; /* 0 if there was no answer. */
    int64_t retry_after_ns;
} tmk_reply;

/* Succeeds on a status from 200 to 299. The error has the start of any other answer's body, and the
 * code TMK_UNAVAILABLE if trying again may help. A file of credentials is read anew each time. */
bool tmk_endpoint_post(tmk_endpoint *endpoint, const tmk_post *post, tmk_reply *reply,
                       GError **error);
