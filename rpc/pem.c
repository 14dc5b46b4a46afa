#include "rpc/pem.h"

#include "base/text_file.h"

#include <mbedtls/version.h>
#include <sys/random.h>

enum {
    MAX_PUBLIC_KEY_BYTES = 4096
};

tmk_pem_certificates *tmk_pem_read_certificates(const char *path, GError **error)
{
    g_autoptr(tmk_pem_certificates) read = g_new0(tmk_pem_certificates, 1);
    mbedtls_x509_crt_init(&read->chain);
    read->text = tmk_text_file_read(path, "the certificate file", error);
    if (read->text == NULL) {
        return NULL;
    }
    if (mbedtls_x509_crt_parse(&read->chain, (uint8_t *)read->text, strlen(read->text) + 1) != 0) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT,
                    "'%s' must hold whole RSA or ECDSA certificates in PEM form, each from a line "
                    "-----BEGIN CERTIFICATE-----",
                    path);
        return NULL;
    }
    return g_steal_pointer(&read);
}

void tmk_pem_certificates_free(tmk_pem_certificates *certificates)
{
    mbedtls_x509_crt_free(&certificates->chain);
    g_free(certificates->text);
    g_free(certificates);
}

static int parse_key(tmk_pem_key *key)
{
    const uint8_t *text = (uint8_t *)key->text;
#if MBEDTLS_VERSION_MAJOR < 3
    return mbedtls_pk_parse_key(&key->pair, text, strlen(key->text) + 1, NULL, 0);
#else
    return mbedtls_pk_parse_key(&key->pair, text, strlen(key->text) + 1, NULL, 0, tmk_pem_random,
                                NULL);
#endif
}

tmk_pem_key *tmk_pem_read_key(const char *path, GError **error)
{
    g_autoptr(tmk_pem_key) key = g_new0(tmk_pem_key, 1);
    mbedtls_pk_init(&key->pair);
    key->text = tmk_text_file_read(path, "the key file", error);
    if (key->text == NULL) {
        return NULL;
    }
    if (parse_key(key) != 0) {
        g_set_error(error, TMK_ERROR, TMK_INVALID_ARGUMENT,
                    "'%s' must hold an RSA or ECDSA private key in PEM form, with no passphrase",
                    path);
        return NULL;
    }
    return g_steal_pointer(&key);
}

void tmk_pem_key_free(tmk_pem_key *key)
{
    mbedtls_pk_free(&key->pair);
    g_free(key->text);
    g_free(key);
}

bool tmk_pem_is_pair(tmk_pem_certificates *certificates, tmk_pem_key *key)
{
    uint8_t one[MAX_PUBLIC_KEY_BYTES] = {0};
    uint8_t other[MAX_PUBLIC_KEY_BYTES] = {0};
    return mbedtls_pk_write_pubkey_der(&certificates->chain.pk, one, sizeof one) > 0 &&
           mbedtls_pk_write_pubkey_der(&key->pair, other, sizeof other) > 0 &&
           memcmp(one, other, sizeof one) == 0;
}

bool tmk_pem_sign(tmk_pem_key *key, const uint8_t *bytes, size_t size,
                  uint8_t signature[MBEDTLS_PK_SIGNATURE_MAX_SIZE], size_t *signature_size)
{
    uint8_t hash[32];
    return mbedtls_md(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), bytes, size, hash) == 0 &&
           mbedtls_pk_sign(&key->pair, MBEDTLS_MD_SHA256, hash, sizeof hash, signature,
#if MBEDTLS_VERSION_MAJOR >= 3
                           MBEDTLS_PK_SIGNATURE_MAX_SIZE,
#endif
                           signature_size, tmk_pem_random, NULL) == 0;
}

GStrv tmk_pem_names(const mbedtls_x509_crt *certificate)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (const mbedtls_x509_sequence *entry = &certificate->subject_alt_names; entry != NULL;
         entry = entry->next) {
        if ((entry->buf.tag & MBEDTLS_ASN1_TAG_VALUE_MASK) == MBEDTLS_X509_SAN_DNS_NAME) {
            g_autofree char *name = g_strndup((char *)entry->buf.p, entry->buf.len);
            g_strv_builder_add(names, name);
        }
    }
    return g_strv_builder_end(names);
}

GDateTime *tmk_pem_time(const mbedtls_x509_time *time)
{
    return g_date_time_new_utc(MAX(time->year, 1), time->mon, time->day, time->hour, time->min,
                               time->sec);
}

int tmk_pem_random(void *unused G_GNUC_UNUSED, unsigned char *bytes, size_t size)
{
    return getrandom(bytes, size, 0) == (ssize_t)size ? 0 : -1;
}
