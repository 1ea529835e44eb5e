#include "certificates.h"

#include <criterion/criterion.h>
#include <openssl/x509v3.h>

enum { DAY_S = 86400, MAX_CONTEXTS = 32 };

static X509 *authority;
static EVP_PKEY *authority_key;

static X509 *issue(EVP_PKEY *key, const char *subject, int extension, const char *value,
                   identity_t identity) {
  static long serial;
  X509 *certificate = X509_new();
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(certificate), ++serial);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -2 * DAY_S);
  X509_gmtime_adj(X509_getm_notAfter(certificate), identity.has_expired ? -DAY_S : DAY_S);
  X509_set_pubkey(certificate, key);
  X509_NAME *name = X509_NAME_new();
  X509_NAME_add_entry_by_txt(name, "O", MBSTRING_ASC, (const unsigned char *)subject, -1, -1, 0);
  X509_set_subject_name(certificate, name);
  X509_NAME_free(name);
  X509_set_issuer_name(certificate,
                       X509_get_subject_name(identity.signs_itself ? certificate : authority));
  X509_EXTENSION *added = X509V3_EXT_conf_nid(NULL, NULL, extension, value);
  cr_assert(X509_add_ext(certificate, added, -1));
  X509_EXTENSION_free(added);
  cr_assert(X509_sign(certificate, identity.signs_itself ? key : authority_key, EVP_sha256()));
  return certificate;
}

SSL_CTX *context_of(identity_t identity) {
  static SSL_CTX *volatile made[MAX_CONTEXTS]; /* so that none counts as leaked */
  static int count;
  if (!authority) {
    authority_key = EVP_EC_gen("P-256");
    authority = issue(authority_key, "authority", NID_basic_constraints, "critical,CA:TRUE",
                      (identity_t){.signs_itself = true});
  }
  cr_assert_lt(count, MAX_CONTEXTS);
  SSL_CTX *context = made[count++] = SSL_CTX_new(TLS_method());
  X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority);
  if (!identity.names) return context;
  EVP_PKEY *key =
      identity.is_ed25519 ? EVP_PKEY_Q_keygen(NULL, NULL, "ED25519") : EVP_EC_gen("P-256");
  X509 *certificate = issue(key, "subject", NID_subject_alt_name, identity.names, identity);
  cr_assert(SSL_CTX_use_certificate(context, certificate) && SSL_CTX_use_PrivateKey(context, key));
  X509_free(certificate);
  EVP_PKEY_free(key);
  return context;
}

SSL_CTX *server_context(void) {
  static SSL_CTX *context;
  if (!context) context = context_of((identity_t){.names = "DNS:localhost,IP:127.0.0.1,IP:::1"});
  return context;
}

SSL_CTX *client_context(void) {
  static SSL_CTX *context;
  if (!context) context = context_of((identity_t){0});
  return context;
}
