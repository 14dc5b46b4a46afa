/* Certificates and keys from PEM files, as text and as mbedTLS sees them. Any thread may call. */
#pragma once

#include "base/error.h"

#include <mbedtls/x509_crt.h>

typedef struct {
    char *text;
    mbedtls_x509_crt chain;
} tmk_pem_certificates;

typedef struct {
    char *text;
    mbedtls_pk_context pair;
} tmk_pem_key;

tmk_pem_certificates *tmk_pem_read_certificates(const char *path, GError **error);
void tmk_pem_certificates_free(tmk_pem_certificates *certificates);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_pem_certificates, tmk_pem_certificates_free)

tmk_pem_key *tmk_pem_read_key(const char *path, GError **error);
void tmk_pem_key_free(tmk_pem_key *key);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tmk_pem_key, tmk_pem_key_free)

/* Whether the key is that of the first certificate. */
bool tmk_pem_is_pair(tmk_pem_certificates *certificates, tmk_pem_key *key);

/* Signs the SHA-256 of the bytes. */
bool tmk_pem_sign(tmk_pem_key *key, const uint8_t *bytes, size_t size,
                  uint8_t signature[MBEDTLS_PK_SIGNATURE_MAX_SIZE], size_t *signature_size);

/* The DNS names that a certificate is for. The caller owns them. */
GStrv tmk_pem_names(const mbedtls_x509_crt *certificate);

/* The caller owns the result. */
GDateTime *tmk_pem_time(const mbedtls_x509_time *time);

/* The kernel's random bytes, in the form that mbedTLS asks for. Gives 0 for success. */
int tmk_pem_random(void *unused, unsigned char *bytes, size_t size);
