/* Turning OpenSSL's errors into codes, and those into words. A code holds an X509 error, or the
 * library and the reason of an entry in OpenSSL's queue. */
#include "error.h"

#include <openssl/err.h>
#include <stdio.h>

enum { REASON_BITS = 20, LIBRARY_BITS = 8, FROM_QUEUE = 1 << (REASON_BITS + LIBRARY_BITS) };
enum { CERTIFICATE_ERRORS = 1024 };

static const char *describe(int error) {
  static _Thread_local char text[AC_TEXT_SIZE];
  const char *words = NULL;
  if (error <= AC_TLS_CERTIFICATE_ERROR(0) &&
      error > AC_TLS_CERTIFICATE_ERROR(CERTIFICATE_ERRORS)) {
    words = X509_verify_cert_error_string(AC_TLS_CERTIFICATE_ERROR(0) - error);
  } else if (error <= -FROM_QUEUE && error > -2 * FROM_QUEUE) {
    int bits = -error - FROM_QUEUE;
    words = ERR_reason_error_string(ERR_PACK(bits >> REASON_BITS, 0, bits % (1 << REASON_BITS)));
  } else {
    return NULL;
  }
  snprintf(text, sizeof text, "TLS: %s", words ? words : "an error that OpenSSL does not name");
  return text;
}

int ac__certificate_error(long code) {
  ac_describe_errors(describe);
  return AC_TLS_CERTIFICATE_ERROR(code);
}

int ac__take_tls_error(const SSL *ssl) {
  unsigned long first = ERR_peek_error();
  unsigned long last = ERR_peek_last_error();
  ERR_clear_error();
  if (ssl && ERR_GET_LIB(last) == ERR_LIB_SSL &&
      ERR_GET_REASON(last) == SSL_R_CERTIFICATE_VERIFY_FAILED) {
    return ac__certificate_error(SSL_get_verify_result(ssl));
  }
  if (!first) return UV_EPROTO;
  if (ERR_SYSTEM_ERROR(first)) return uv_translate_sys_error(ERR_GET_REASON(first));
  if (ERR_GET_REASON(first) == ERR_R_MALLOC_FAILURE) return UV_ENOMEM;
  ac_describe_errors(describe);
  return -(FROM_QUEUE | ERR_GET_LIB(first) << REASON_BITS |
           ERR_GET_REASON(first) % (1 << REASON_BITS));
}
