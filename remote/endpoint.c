#include "remote/endpoint.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/values.h"

#include <curl/curl.h>

enum {
    CONNECT_TIMEOUT_MS = 10000,
    MAX_COMPLAINT_BYTES = 600
};

typedef struct curl_slist header_list;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(header_list, curl_slist_free_all)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURLU, curl_url_cleanup)

struct tmk_endpoint {
    CURL *curl; /* It keeps the connection open. */
    char *option, *url, *name;
    char *auth, *auth_file, *authorities;
    GStrv headers;
};

typedef struct {
    const tmk_endpoint *endpoint;
    const tmk_post *post;
    GString *complaint;
    GError *failure; /* Of the post's `take`. */
} transfer;

static bool has_part(CURLU *url, CURLUPart which)
{
    char *part = NULL;
    bool found = curl_url_get(url, which, &part, 0) == CURLUE_OK;
    curl_free(part);
    return found;
}

bool tmk_endpoint_check_url(const char *text, GError **error)
{
    if (*text == '\0') {
        return true;
    }
    g_autoptr(CURLU) url = curl_url();
    if (!g_regex_match_simple("^https?://", text, G_REGEX_CASELESS | G_REGEX_RAW, 0) ||
        curl_url_set(url, CURLUPART_URL, text, 0) != CURLUE_OK) {
        return tmk_fail(error, TMK_INVALID_ARGUMENT,
                        "expected a URL that starts with http:// or https://");
    }
    return !has_part(url, CURLUPART_USER) ||
           tmk_fail(error, TMK_INVALID_ARGUMENT,
                    "expected a URL without a user or password, which every user of this host "
                    "could read; put them in a file for the option that ends in -auth-file");
}

bool tmk_endpoint_check_headers(const char *text, GError **error)
{
    static const char *const own_headers[] = {"content-encoding",
                                              "content-length",
                                              "content-type",
                                              "transfer-encoding",
                                              "user-agent",
                                              "x-prometheus-remote-write-version",
                                              NULL};
    g_auto(GStrv) headers = tmk_parse_list(text);
    for (char **header = headers; *header != NULL; header++) {
        if (!g_regex_match_simple("^[A-Za-z0-9_-]+: *[!-~][ -~]*\\z", *header, G_REGEX_RAW, 0)) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "expected headers in ASCII, such as X-Scope-OrgID:team-a");
        }
        g_autofree char *name = g_ascii_strdown(*header, (gssize)strcspn(*header, ":"));
        if (g_strv_contains(own_headers, name)) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "Telemark sets the header %s itself; leave it out", name);
        }
    }
    return true;
}

/* The Authorization header, or "" for none. */
static char *read_authorization(const tmk_endpoint *endpoint, GError **error)
{
    bool from_file = *endpoint->auth_file != '\0';
    g_autofree char *secret =
        from_file ? tmk_text_file_read(endpoint->auth_file, "the credentials", error)
                  : g_strdup(endpoint->auth);
    if (secret == NULL || (*g_strstrip(secret) == '\0' && !from_file)) {
        return g_steal_pointer(&secret);
    }
    if (*secret == '\0' || strpbrk(secret, "\r\n") != NULL) {
        tmk_fail(error, TMK_INVALID_ARGUMENT,
                 "the credentials for --%s must be one line: USER:PASSWORD, or a bearer token",
                 endpoint->option);
        return NULL;
    }
    if (strchr(secret, ':') == NULL) {
        return g_strconcat("Authorization: Bearer ", secret, NULL);
    }
    g_autofree char *encoded = g_base64_encode((const guchar *)secret, strlen(secret));
    return g_strconcat("Authorization: Basic ", encoded, NULL);
}

static char *copy_option(const tmk_options *options, const char *name, const char *suffix)
{
    g_autofree char *whole = g_strconcat(name, suffix, NULL);
    return g_strdup(tmk_options_text(options, whole));
}

tmk_endpoint *tmk_endpoint_new(const tmk_options *options, const char *name, const char *url,
                               GError **error)
{
    g_autoptr(tmk_endpoint) endpoint = g_new(tmk_endpoint, 1);
    g_autofree char *headers = copy_option(options, name, "-headers");
    *endpoint = (tmk_endpoint){.curl = curl_easy_init(),
                               .option = g_strdup(name),
                               .url = g_strdup(url),
                               .name = g_strndup(url, strcspn(url, "?")),
                               .auth = copy_option(options, name, "-auth"),
                               .auth_file = copy_option(options, name, "-auth-file"),
                               .authorities = copy_option(options, name, "-ca"),
                               .headers = tmk_parse_list(headers)};
    if (*endpoint->auth != '\0' && *endpoint->auth_file != '\0') {
        tmk_fail(error, TMK_INVALID_ARGUMENT,
                 "both %s-auth and %s-auth-file are set; keep only one", name, name);
        return NULL;
    }
    g_autofree char *authorization = read_authorization(endpoint, error);
    return authorization != NULL ? g_steal_pointer(&endpoint) : NULL;
}

void tmk_endpoint_free(tmk_endpoint *endpoint)
{
    curl_easy_cleanup(endpoint->curl);
    g_free(endpoint->option);
    g_free(endpoint->url);
    g_free(endpoint->name);
    g_free(endpoint->auth);
    g_free(endpoint->auth_file);
    g_free(endpoint->authorities);
    g_strfreev(endpoint->headers);
    g_free(endpoint);
}

const char *tmk_endpoint_name(const tmk_endpoint *endpoint)
{
    return endpoint->name;
}

static long status_of(const tmk_endpoint *endpoint)
{
    long status = 0;
    curl_easy_getinfo(endpoint->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t receive(char *bytes, size_t one G_GNUC_UNUSED, size_t size, void *data)
{
    transfer *self = data;
    const tmk_post *post = self->post;
    if (status_of(self->endpoint) / 100 != 2) {
        g_string_append_len(self->complaint, bytes,
                            (gssize)MIN(size, MAX_COMPLAINT_BYTES - self->complaint->len));
    } else if (post->take != NULL && !post->take(bytes, size, post->data, &self->failure)) {
        return 0;
    }
    return size;
}

static int check_cancelled(void *data, curl_off_t to_receive, curl_off_t received,
                           curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)received, (void)to_send, (void)sent;
    const tmk_post *post = ((transfer *)data)->post;
    return post->is_cancelled != NULL && post->is_cancelled(post->data);
}

static header_list *add_headers(header_list *list, const char *const *headers)
{
    for (; headers != NULL && *headers != NULL; headers++) {
        list = **headers != '\0' ? curl_slist_append(list, *headers) : list;
    }
    return list;
}

static CURLcode perform(transfer *self, const char *authorization, char *detail)
{
    const tmk_endpoint *endpoint = self->endpoint;
    const tmk_post *post = self->post;
    g_autoptr(CURLU) url = curl_url();
    curl_url_set(url, CURLUPART_URL, endpoint->url, 0);
    for (const char *const *pair = post->parameters; pair != NULL && *pair != NULL; pair++) {
        curl_url_set(url, CURLUPART_QUERY, *pair, CURLU_APPENDQUERY | CURLU_URLENCODE);
    }
    g_autoptr(header_list) headers =
        add_headers(NULL, (const char *const[]){"Expect:", authorization, NULL});
    headers =
        add_headers(add_headers(headers, post->headers), (const char *const *)endpoint->headers);

    CURL *curl = endpoint->curl;
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_CURLU, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "telemark/" TMK_VERSION);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, post->size > 0 ? post->body : "");
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)post->size);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(post->timeout_ns / TMK_MS));
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, self);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_cancelled);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, self);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (*endpoint->authorities != '\0') {
        curl_easy_setopt(curl, CURLOPT_CAINFO, endpoint->authorities);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    CURLcode result = curl_easy_perform(curl);
    /* Closing a connection would use these. */
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 1L);
    return result;
}

static bool fail_for_status(const transfer *self, long status, GError **error)
{
    bool is_denied = status == 401 || status == 403;
    tmk_code code = is_denied                                         ? TMK_PERMISSION_DENIED
                    : status >= 500 || status == 429 || status == 408 ? TMK_UNAVAILABLE
                                                                      : TMK_FAILED_PRECONDITION;
    g_autofree char *complaint = tmk_text_for_terminal(g_strstrip(self->complaint->str), -1);
    g_autofree char *mend = is_denied
                                ? g_strdup_printf("; check --%s-auth-file", self->endpoint->option)
                                : g_strdup("");
    return tmk_fail(error, (int)code, "%s answered %ld%s%s%s", self->endpoint->name, status,
                    *complaint != '\0' ? ": " : "", complaint, mend);
}

bool tmk_endpoint_post(tmk_endpoint *endpoint, const tmk_post *post, tmk_reply *reply,
                       GError **error)
{
    *reply = (tmk_reply){0};
    g_autofree char *authorization = read_authorization(endpoint, error);
    if (authorization == NULL) {
        return false;
    }
    g_autoptr(GString) complaint = g_string_new(NULL);
    transfer self = {.endpoint = endpoint, .post = post, .complaint = complaint};
    char detail[CURL_ERROR_SIZE] = "";
    CURLcode result = perform(&self, authorization, detail);
    if (self.failure != NULL) {
        g_propagate_error(error, self.failure);
        return false;
    }
    if (result == CURLE_ABORTED_BY_CALLBACK) {
        return tmk_fail(error, TMK_CANCELLED, "the request was cancelled");
    }
    const char *cause = *detail != '\0' ? detail : curl_easy_strerror(result);
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE) {
        return tmk_fail(error, TMK_FAILED_PRECONDITION, "cannot trust %s: %s; check --%s-ca",
                        endpoint->name, cause, endpoint->option);
    }
    if (result != CURLE_OK) {
        return tmk_fail(error, TMK_UNAVAILABLE, "no answer from %s: %s", endpoint->name, cause);
    }
    curl_off_t seconds = 0;
    curl_easy_getinfo(endpoint->curl, CURLINFO_RETRY_AFTER, &seconds);
    *reply = (tmk_reply){status_of(endpoint), CLAMP(seconds, 0, 3600) * TMK_SECOND};
    return reply->status / 100 == 2 || fail_for_status(&self, reply->status, error);
}
