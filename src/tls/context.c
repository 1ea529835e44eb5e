/* A server's context, and the mark of a client's that verifies nothing. */
#include "context.h"

#include <openssl/err.h>
#include <openssl/rand.h>

#include "error.h"

static int mark_index = -1;

static void make_mark_index(void) {
  mark_index = SSL_CTX_get_ex_new_index(0, NULL, NULL, NULL, NULL);
}

static bool has_mark_index(void) {
  static uv_once_t once = UV_ONCE_INIT;
  uv_once(&once, make_mark_index);
  return mark_index >= 0;
}

int ac_tls_trust_anyone(SSL_CTX *context) {
  if (!context) return UV_EINVAL;
  return has_mark_index() && SSL_CTX_set_ex_data(context, mark_index, &mark_index) ? 0 : UV_ENOMEM;
}

bool ac__trusts_anyone(const SSL_CTX *context) {
  return has_mark_index() && SSL_CTX_get_ex_data(context, mark_index);
}

/* OpenSSL would ask at the terminal. NOLINTNEXTLINE(readability-non-const-parameter) */
static int refuse_password(char *buffer, int size, int is_writing, void *was_asked) {
  (void)buffer, (void)size, (void)is_writing;
  if (was_asked) *(bool *)was_asked = true;
  return -1;
}

static int use_certificate(SSL_CTX *context, const char *file) {
  if (SSL_CTX_use_certificate_chain_file(context, file) == 1) return 0;
  unsigned long first = ERR_peek_error();
  bool is_not_pem =
      ERR_GET_LIB(first) == ERR_LIB_PEM && ERR_GET_REASON(first) == PEM_R_NO_START_LINE;
  return is_not_pem ? ac__tls_error(AC__CERTIFICATE_NOT_PEM) : ac__take_tls_error(NULL);
}

static int use_key(SSL_CTX *context, const char *file) {
  BIO *bio = BIO_new_file(file, "r");
  if (!bio) return ac__take_tls_error(NULL);
  bool has_password = false;
  EVP_PKEY *key = PEM_read_bio_PrivateKey(bio, NULL, refuse_password, &has_password);
  BIO_free(bio);
  if (!key) return ac__tls_error(has_password ? AC__KEY_HAS_PASSWORD : AC__KEY_NOT_PEM);
  int error = 0;
  if (X509_check_private_key(SSL_CTX_get0_certificate(context), key) != 1) {
    error = ac__tls_error(AC__KEY_MISMATCH);
  } else if (SSL_CTX_use_PrivateKey(context, key) != 1) {
    error = ac__take_tls_error(NULL);
  }
  EVP_PKEY_free(key);
  return error;
}

/* Clients with certificates can resume only if the context has a name. Each has its own, so that a
 * session of an open context cannot stand in for the certificate that another demands. */
static int name_sessions(SSL_CTX *context) {
  unsigned char name[SSL_MAX_SID_CTX_LENGTH];
  bool is_named = RAND_bytes(name, sizeof name) == 1 &&
                  SSL_CTX_set_session_id_context(context, name, sizeof name) == 1;
  return is_named ? 0 : ac__take_tls_error(NULL);
}

int ac_tls_server_context(const char *certificate_file, const char *key_file, SSL_CTX **context) {
  if (context) *context = NULL;
  if (!certificate_file || !key_file || !context) return UV_EINVAL;
  ERR_clear_error();
  SSL_CTX *made = SSL_CTX_new(TLS_server_method());
  if (!made) return ac__take_tls_error(NULL);
  SSL_CTX_set_default_passwd_cb(made, refuse_password);
  int error = use_certificate(made, certificate_file);
  if (!error) error = use_key(made, key_file);
  if (!error) error = name_sessions(made);
  if (error) SSL_CTX_free(made);
  *context = error ? NULL : made;
  return error;
}
