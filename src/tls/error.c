/* Turning OpenSSL's errors into codes, and those into words. A code holds an X509 error, or the
 * library and the reason of an entry in OpenSSL's queue. */
#include "error.h"

#include <asynccancel/adapter.h>
#include <openssl/err.h>
#include <stdio.h>

enum { REASON_BITS = 20, LIBRARY_BITS = 8, FROM_QUEUE = 1 << (REASON_BITS + LIBRARY_BITS) };
enum { CERTIFICATE_ERRORS = 1024, FIRST_CAUSE = AC_TLS_CERTIFICATE_ERROR(CERTIFICATE_ERRORS) };

static const char *const causes[AC__TLS_CAUSES] = {
    [AC__HOST_NOT_ASCII] = "the host name is not ASCII: pass its Punycode form (xn--)",
    [AC__KEY_HAS_PASSWORD] = "the private key is encrypted with a password",
    [AC__KEY_MISMATCH] = "key mismatch: the private key does not belong to the certificate",
    [AC__KEY_NOT_PEM] = "the key file has no private key in PEM form (is it DER?)",
    [AC__CERTIFICATE_NOT_PEM] =
        "the certificate file has no certificate in PEM form (no start line)"};

static const char *describe(int error) {
  static _Thread_local char text[AC_TEXT_SIZE];
  const char *words = NULL;
  if (error <= AC_TLS_CERTIFICATE_ERROR(0) &&
      error > AC_TLS_CERTIFICATE_ERROR(CERTIFICATE_ERRORS)) {
    words = X509_verify_cert_error_string(AC_TLS_CERTIFICATE_ERROR(0) - error);
  } else if (error <= FIRST_CAUSE && error > FIRST_CAUSE - AC__TLS_CAUSES) {
    words = causes[FIRST_CAUSE - error];
  } else if (error <= -FROM_QUEUE && error > -2 * FROM_QUEUE) {
    int bits = -error - FROM_QUEUE;
    words = ERR_reason_error_string(ERR_PACK(bits >> REASON_BITS, 0, bits % (1 << REASON_BITS)));
  } else {
    return NULL;
  }
  snprintf(text, sizeof text, "TLS: %s", words ? words : "an error that OpenSSL does not name");
  return text;
}

int ac__tls_error(ac__tls_cause_t cause) {
  ERR_clear_error();
  ac_describe_errors(describe);
  return FIRST_CAUSE - (int)cause;
}

/* A callback of the program's may refuse a certificate, and leave no code. */
int ac__certificate_error(long code) {
  ac_describe_errors(describe);
  return AC_TLS_CERTIFICATE_ERROR(code == X509_V_OK ? X509_V_ERR_APPLICATION_VERIFICATION : code);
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
