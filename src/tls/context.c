/* Making contexts. */
#include "context.h"

#include <openssl/err.h>

#include "error.h"

static SSL_CTX *default_context;
static int mark_index = -1;

static void make_default_context(void) {
  default_context = SSL_CTX_new(TLS_client_method());
  if (default_context) {
    SSL_CTX_set_default_verify_paths(default_context); /* with none, none verifies */
  }
  ERR_clear_error();
}

SSL_CTX *ac__default_context(void) {
  static uv_once_t once = UV_ONCE_INIT;
  uv_once(&once, make_default_context);
  return default_context;
}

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
static int refuse_password(char *buffer, int size, int is_writing, void *data) {
  (void)buffer, (void)size, (void)is_writing, (void)data;
  return -1;
}

int ac_tls_server_context(const char *certificate_file, const char *key_file, SSL_CTX **context) {
  static const unsigned char name[] =
      "asynccancel"; /* or clients with certificates could not resume */
  if (context) *context = NULL;
  if (!certificate_file || !key_file || !context) return UV_EINVAL;
  ERR_clear_error();
  SSL_CTX *made = SSL_CTX_new(TLS_server_method());
  if (made) SSL_CTX_set_default_passwd_cb(made, refuse_password);
  if (made && SSL_CTX_use_certificate_chain_file(made, certificate_file) == 1 &&
      SSL_CTX_use_PrivateKey_file(made, key_file, SSL_FILETYPE_PEM) == 1 &&
      SSL_CTX_check_private_key(made) == 1 &&
      SSL_CTX_set_session_id_context(made, name, sizeof name - 1) == 1) {
    *context = made;
    return 0;
  }
  SSL_CTX_free(made);
  return ac__take_tls_error(NULL);
}
