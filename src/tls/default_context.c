/* The context of a client that is given none. It trusts what OpenSSL does by default: a directory
 * of roots, of which it reads only those that it needs, and a bundle. Parsing the bundle takes
 * about 30 ms, so that is put off until the directory has failed a certificate. */
#include <asynccancel/work.h>
#include <openssl/err.h>
#include <stdatomic.h>

#include "context.h"

static _Atomic(SSL_CTX *) default_context;
static atomic_bool has_bundle;

static int verify_or_ask_for_bundle(X509_STORE_CTX *check, void *data) {
  (void)data;
  bool is_final = atomic_load(&has_bundle);
  int verdict = X509_verify_cert(check);
  if (verdict > 0 || is_final) return verdict;
  ERR_clear_error();
  SSL *ssl = X509_STORE_CTX_get_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx());
  return SSL_set_retry_verify(ssl);
}

static void make_context(void) {
  SSL_CTX *made = SSL_CTX_new(TLS_client_method());
  /* Loading the bundle would add this lookup with no lock, while other threads verify. */
  if (made && X509_STORE_add_lookup(SSL_CTX_get_cert_store(made), X509_LOOKUP_file())) {
    SSL_CTX_set_default_verify_dir(made);
    SSL_CTX_set_default_verify_store(made);
    SSL_CTX_set_cert_verify_callback(made, verify_or_ask_for_bundle, NULL);
    atomic_store(&default_context, made);
  } else {
    SSL_CTX_free(made);
  }
  ERR_clear_error();
}

static void load_bundle(void) {
  SSL_CTX_set_default_verify_file(default_context); /* a missing file only adds no roots */
  ERR_clear_error();
  atomic_store(&has_bundle, true);
}

static ac_result_t make_context_once(const ac_work_t *job, void *data) {
  (void)job, (void)data;
  static uv_once_t once = UV_ONCE_INIT;
  uv_once(&once, make_context);
  return ac__default_context() ? ac_ok(0) : ac_error(UV_ENOMEM);
}

static ac_result_t load_bundle_once(const ac_work_t *job, void *data) {
  (void)job, (void)data;
  static uv_once_t once = UV_ONCE_INIT;
  uv_once(&once, load_bundle);
  return ac_ok(0);
}

SSL_CTX *ac__default_context(void) {
  return atomic_load(&default_context);
}

ac_task_t *ac__make_default_context(ac_loop_t *loop) {
  return ac_work(loop, make_context_once, NULL);
}

ac_task_t *ac__load_bundle(ac_loop_t *loop) {
  return ac_work(loop, load_bundle_once, NULL);
}
