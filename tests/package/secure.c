/* A user's program that links the TLS library. */
#include <asynccancel.h>
#include <asynccancel/tls.h>

int main(void) {
  SSL_CTX *context = NULL;
  return ac_tls_server_context("no such certificate", "no such key", &context) != UV_ENOENT;
}
