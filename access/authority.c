#include "access/authority.h"

#include "rpc/pem.h"

#include <arpa/inet.h>
#include <mbedtls/asn1write.h>
#include <mbedtls/oid.h>
#include <mbedtls/pem.h>

enum {
    AUTHORITY_YEARS = 30,
    CERTIFICATE_YEARS = 10,
    MAX_NAMES = 32,
    MAX_NAME_BYTES = 253,
    MAX_PEM_BYTES = 16 << 10,
    SERIAL_BYTES = 16,
};

/* A host whose clock was never set must still be able to report. */
#define NOT_BEFORE "19700101000000"
#define AUTHORITY_SUBJECT "CN=Telemark authority"
#define COLLECTOR_SUBJECT "CN=Telemark collector"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mbedtls_x509write_cert, mbedtls_x509write_crt_free)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mbedtls_pk_context, mbedtls_pk_free)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mbedtls_x509_crt, mbedtls_x509_crt_free)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mbedtls_mpi, mbedtls_mpi_free)

static bool make_key(const tmk_folder *folder, const char *file, GError **error)
{
    g_auto(mbedtls_pk_context) pair;
    mbedtls_pk_init(&pair);
    uint8_t text[MAX_PEM_BYTES];
    if (mbedtls_pk_setup(&pair, mbedtls_pk_info_from_type(MBEDTLS_PK_ECKEY)) != 0 ||
        mbedtls_ecp_gen_key(MBEDTLS_ECP_DP_SECP256R1, mbedtls_pk_ec(pair), tmk_pem_random, NULL) !=
            0 ||
        mbedtls_pk_write_key_pem(&pair, text, sizeof text) != 0) {
        return tmk_fail(error, TMK_INTERNAL, "mbedTLS cannot make a P-256 key");
    }
    return tmk_folder_write(folder, file, (char *)text, TMK_MODE_SECRET, error);
}

static tmk_pem_key *provide_key(const tmk_folder *folder, const char *file, bool may_make,
                                GError **error)
{
    g_autofree char *path = tmk_folder_file(folder, file);
    bool is_new = may_make && !tmk_folder_has(folder, file);
    return !is_new || make_key(folder, file, error) ? tmk_pem_read_key(path, error) : NULL;
}

static bool begin(mbedtls_x509write_cert *draft, const char *subject, tmk_pem_key *key,
                  tmk_pem_key *signer, int years)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autoptr(GDateTime) end = g_date_time_add_years(now, years);
    g_autofree char *not_after = g_date_time_format(end, "%Y%m%d%H%M%S");
    g_auto(mbedtls_mpi) serial;
    mbedtls_mpi_init(&serial);
    mbedtls_x509write_crt_init(draft);
    mbedtls_x509write_crt_set_md_alg(draft, MBEDTLS_MD_SHA256);
    mbedtls_x509write_crt_set_subject_key(draft, &key->pair);
    mbedtls_x509write_crt_set_issuer_key(draft, &signer->pair);
    return mbedtls_mpi_fill_random(&serial, SERIAL_BYTES, tmk_pem_random, NULL) == 0 &&
           mbedtls_x509write_crt_set_serial(draft, &serial) == 0 &&
           mbedtls_x509write_crt_set_subject_name(draft, subject) == 0 &&
           mbedtls_x509write_crt_set_issuer_name(draft, AUTHORITY_SUBJECT) == 0 &&
           mbedtls_x509write_crt_set_validity(draft, NOT_BEFORE, not_after) == 0 &&
           mbedtls_x509write_crt_set_subject_key_identifier(draft) == 0 &&
           mbedtls_x509write_crt_set_authority_key_identifier(draft) == 0;
}

/* DER is written backwards, from *at towards `start`. */
static bool put_header(uint8_t **at, uint8_t *start, int tag, size_t size)
{
    return mbedtls_asn1_write_len(at, start, size) > 0 &&
           mbedtls_asn1_write_tag(at, start, (uint8_t)tag) > 0;
}

static bool put_bytes(uint8_t **at, uint8_t *start, const void *bytes, size_t size)
{
    return mbedtls_asn1_write_raw_buffer(at, start, bytes, size) > 0;
}

/* mbedTLS 2.28 names ECDSA with a NULL parameter, which RFC 5758 forbids, and for which browsers
 * and rustls refuse a certificate. This writes it anew without, ending at *at, and signs that. */
static bool mend_algorithm(const mbedtls_x509_crt *made, tmk_pem_key *signer, uint8_t **at,
                           uint8_t *start)
{
    static const char wrong[] = "\x30\x0c\x06\x08" MBEDTLS_OID_ECDSA_SHA256 "\x05\x00";
    static const char right[] = "\x30\x0a\x06\x08" MBEDTLS_OID_ECDSA_SHA256;
    const int sequence = MBEDTLS_ASN1_CONSTRUCTED | MBEDTLS_ASN1_SEQUENCE;
    uint8_t *fields = made->tbs.p;
    const uint8_t *fields_end = fields + made->tbs.len;
    const uint8_t *found = memmem(fields, made->tbs.len, wrong, sizeof wrong - 1);
    if (found == NULL) {
        return put_bytes(at, start, made->raw.p, made->raw.len);
    }
    uint8_t body[MAX_PEM_BYTES];
    uint8_t *body_end = body + sizeof body;
    uint8_t *body_at = body_end;
    const uint8_t *rest = found + sizeof wrong - 1;
    uint8_t signature[1 + MBEDTLS_PK_SIGNATURE_MAX_SIZE] = {0}; /* The first counts unused bits. */
    size_t size;
    const uint8_t *end = *at;
    return mbedtls_asn1_get_tag(&fields, fields_end, &size, sequence) == 0 &&
           put_bytes(&body_at, body, rest, (size_t)(fields_end - rest)) &&
           put_bytes(&body_at, body, right, sizeof right - 1) &&
           put_bytes(&body_at, body, fields, (size_t)(found - fields)) &&
           put_header(&body_at, body, sequence, (size_t)(body_end - body_at)) &&
           tmk_pem_sign(signer, body_at, (size_t)(body_end - body_at), signature + 1, &size) &&
           put_bytes(at, start, signature, 1 + size) &&
           put_header(at, start, MBEDTLS_ASN1_BIT_STRING, 1 + size) &&
           put_bytes(at, start, right, sizeof right - 1) &&
           put_bytes(at, start, body_at, (size_t)(body_end - body_at)) &&
           put_header(at, start, sequence, (size_t)(end - *at));
}

static bool sign(mbedtls_x509write_cert *draft, bool is_ready, tmk_pem_key *signer,
                 const tmk_folder *folder, const char *file, GError **error)
{
    uint8_t der[MAX_PEM_BYTES];
    uint8_t *end = der + sizeof der;
    uint8_t *at = end;
    int made_size =
        is_ready ? mbedtls_x509write_crt_der(draft, der, sizeof der, tmk_pem_random, NULL) : -1;
    g_auto(mbedtls_x509_crt) made;
    mbedtls_x509_crt_init(&made);
    uint8_t text[MAX_PEM_BYTES];
    size_t size;
    if (made_size < 0 ||
        mbedtls_x509_crt_parse_der(&made, end - made_size, (size_t)made_size) != 0 ||
        !mend_algorithm(&made, signer, &at, der) ||
        mbedtls_pem_write_buffer("-----BEGIN CERTIFICATE-----\n", "-----END CERTIFICATE-----\n", at,
                                 (size_t)(end - at), text, sizeof text, &size) != 0) {
        return tmk_fail(error, TMK_INTERNAL, "mbedTLS cannot make the certificate '%s'", file);
    }
    return tmk_folder_write(folder, file, (char *)text, TMK_MODE_PUBLIC, error);
}

static bool make_authority(const tmk_folder *folder, tmk_pem_key *key, GError **error)
{
    g_auto(mbedtls_x509write_cert) draft;
    bool is_ready = begin(&draft, AUTHORITY_SUBJECT, key, key, AUTHORITY_YEARS) &&
                    mbedtls_x509write_crt_set_basic_constraints(&draft, true, 0) == 0 &&
                    mbedtls_x509write_crt_set_key_usage(&draft, MBEDTLS_X509_KU_KEY_CERT_SIGN) == 0;
    return sign(&draft, is_ready, key, folder, TMK_ACCESS_AUTHORITY, error);
}

static bool put_name(uint8_t **at, uint8_t *start, int kind, const void *name, size_t size)
{
    return put_bytes(at, start, name, size) &&
           put_header(at, start, MBEDTLS_ASN1_CONTEXT_SPECIFIC | kind, size);
}

/* An IP address goes in twice: as an address for other programs, and as a DNS name for mbedTLS 2,
 * which compares nothing else. */
static bool set_names(mbedtls_x509write_cert *draft, const GPtrArray *names)
{
    uint8_t der[MAX_PEM_BYTES];
    uint8_t *end = der + sizeof der;
    uint8_t *at = end;
    for (guint i = names->len; i-- > 0;) {
        const char *name = names->pdata[i];
        struct in6_addr address;
        size_t size = inet_pton(AF_INET, name, &address) == 1    ? sizeof(struct in_addr)
                      : inet_pton(AF_INET6, name, &address) == 1 ? sizeof address
                                                                 : 0;
        if ((size > 0 && !put_name(&at, der, MBEDTLS_X509_SAN_IP_ADDRESS, &address, size)) ||
            !put_name(&at, der, MBEDTLS_X509_SAN_DNS_NAME, name, strlen(name))) {
            return false;
        }
    }
    return put_header(&at, der, MBEDTLS_ASN1_CONSTRUCTED | MBEDTLS_ASN1_SEQUENCE,
                      (size_t)(end - at)) &&
           mbedtls_x509write_crt_set_extension(draft, MBEDTLS_OID_SUBJECT_ALT_NAME,
                                               MBEDTLS_OID_SIZE(MBEDTLS_OID_SUBJECT_ALT_NAME),
                                               false, at, (size_t)(end - at)) == 0;
}

static bool set_server_use(mbedtls_x509write_cert *draft)
{
    static const char der[] = "\x30\x0a\x06\x08" MBEDTLS_OID_SERVER_AUTH;
    return mbedtls_x509write_crt_set_key_usage(draft, MBEDTLS_X509_KU_DIGITAL_SIGNATURE) == 0 &&
           mbedtls_x509write_crt_set_extension(draft, MBEDTLS_OID_EXTENDED_KEY_USAGE,
                                               MBEDTLS_OID_SIZE(MBEDTLS_OID_EXTENDED_KEY_USAGE),
                                               false, (const uint8_t *)der, sizeof der - 1) == 0;
}

static bool issue(const tmk_folder *folder, const GPtrArray *names, GError **error)
{
    /* Clients trust an authority that exists, so a key that it has lost is not replaced. */
    bool is_new = !tmk_folder_has(folder, TMK_ACCESS_AUTHORITY);
    g_autoptr(tmk_pem_key) signer = provide_key(folder, TMK_ACCESS_AUTHORITY_KEY, is_new, error);
    if (signer == NULL || (is_new && !make_authority(folder, signer, error))) {
        return false;
    }
    g_autoptr(tmk_pem_key) key = provide_key(folder, TMK_ACCESS_KEY, true, error);
    if (key == NULL) {
        return false;
    }
    g_auto(mbedtls_x509write_cert) draft;
    bool is_ready = begin(&draft, COLLECTOR_SUBJECT, key, signer, CERTIFICATE_YEARS) &&
                    set_names(&draft, names) && set_server_use(&draft);
    return sign(&draft, is_ready, signer, folder, TMK_ACCESS_CERTIFICATE, error);
}

static bool is_name(const char *name)
{
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_DIGITS ".-_");
    return g_hostname_is_ip_address(name) ||
           (length > 0 && length <= MAX_NAME_BYTES && name[length] == '\0');
}

static bool add_names(GPtrArray *all, const char *const *names, GError **error)
{
    for (; *names != NULL; names++) {
        g_autofree char *name = g_strstrip(g_ascii_strdown(*names, -1));
        if (!is_name(name)) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "'%s' is neither a DNS name nor an IP address; give no scheme or port",
                            *names);
        }
        if (!g_ptr_array_find_with_equal_func(all, name, g_str_equal, NULL)) {
            g_ptr_array_add(all, g_steal_pointer(&name));
        }
    }
    return all->len <= MAX_NAMES ||
           tmk_fail(error, TMK_INVALID_ARGUMENT, "a certificate may have %d names", MAX_NAMES);
}

/* Adds the names of the certificate that is there, and says whether it will do. */
static bool review(const tmk_folder *folder, GPtrArray *names, bool *will_do, GError **error)
{
    g_autofree char *path = tmk_folder_file(folder, TMK_ACCESS_CERTIFICATE);
    g_autoptr(tmk_pem_certificates) old = tmk_pem_read_certificates(path, error);
    if (old == NULL) {
        return false;
    }
    g_auto(GStrv) old_names = tmk_pem_names(&old->chain);
    if (!add_names(names, (const char *const *)old_names, error)) {
        return false;
    }
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autoptr(GDateTime) end = tmk_pem_time(&old->chain.valid_to);
    g_autofree char *key_path = tmk_folder_file(folder, TMK_ACCESS_KEY);
    g_autoptr(tmk_pem_key) key = tmk_pem_read_key(key_path, NULL);
    *will_do = names->len == g_strv_length(old_names) && key != NULL && tmk_pem_is_pair(old, key) &&
               tmk_folder_has(folder, TMK_ACCESS_AUTHORITY) &&
               g_date_time_difference(end, now) > 365 * G_TIME_SPAN_DAY;
    return true;
}

GStrv tmk_authority_provide(const tmk_folder *folder, const char *const *names, bool *issued,
                            GError **error)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
    bool will_do = false;
    if (!add_names(all, names, error) ||
        (tmk_folder_has(folder, TMK_ACCESS_CERTIFICATE) && !review(folder, all, &will_do, error)) ||
        (!will_do && !issue(folder, all, error))) {
        return NULL;
    }
    *issued = !will_do;
    g_ptr_array_add(all, NULL);
    return (GStrv)g_ptr_array_steal(all, NULL);
}
