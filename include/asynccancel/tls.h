/**
 * @file
 * TLS streams. They are in a separate library, asynccancel-tls, which uses OpenSSL 3: `#include
 * <asynccancel/tls.h>`.
 *
 * Every read, write, put, copy, relay, deadline and close works as on a plain stream. The `num` of
 * a write counts the plaintext that has been encrypted. ac_write_end() and a clean close send a
 * close_notify. If a connection ends without one, a read fails, so that truncated data cannot look
 * complete.
 *
 * With any context, the protocol is TLS 1.2 or later, and renegotiation is off. For everything
 * else, such as ALPN, client certificates and resumption, use OpenSSL's own functions on the
 * SSL_CTX or the SSL.
 *
 * A TLS error has a negative code that libuv does not use. ac_result_text() describes it, for
 * example as "TLS: certificate has expired".
 */
#ifndef ASYNCCANCEL_TLS_H
#define ASYNCCANCEL_TLS_H

#include <openssl/ssl.h>

#include "stream.h"

AC_BEGIN_DECLS

/** The error for a certificate that is refused with a code such as X509_V_ERR_CERT_HAS_EXPIRED. */
#define AC_TLS_CERTIFICATE_ERROR(code) (-0x100000 - (int)(code))

/**
 * Makes a context for a server. It blocks while it reads the two files.
 *
 * @param certificate_file  The server's certificate, followed by those of its issuers, in PEM form.
 * @param key_file          The private key, in PEM form and with no password. It can be the same
 *                          file.
 * @param context           Set to the context, or to NULL on failure. Free it with SSL_CTX_free().
 * @return 0, a libuv code such as UV_ENOENT, or a TLS error.
 */
AC_API int ac_tls_server_context(const char *certificate_file, const char *key_file,
                                 SSL_CTX **context);

/**
 * Does the server's side of a handshake on `stream`. The value is an owned ac_stream_t, which is a
 * layer on `stream`. Bytes that `stream` had read ahead go to the handshake, so they can never be
 * taken for decrypted data. If the handshake takes more than 30 s, the task ends with AC_TIMEOUT.
 *
 * Once the handshake has started, tasks that use `stream` directly fail with UV_EBUSY, and `stream`
 * closes together with the TLS stream. So it also closes if the handshake fails or is cancelled.
 *
 * Inside ac_serve(), the task first waits for the client as ac_next_request() does. If the client
 * closes without sending a byte, or the server drains, it ends with AC_CANCELLED, which is not
 * reported.
 *
 * @param stream   Borrowed. The task takes its own reference.
 * @param context  Borrowed. The task takes its own reference.
 */
AC_API AC_MUST_USE ac_task_t *ac_tls_accept(ac_stream_t *stream, SSL_CTX *context);

/**
 * Like ac_tls_accept(), for the client's side. It has no deadline of its own. It verifies the
 * server's certificate chain, and that the certificate is for `host`.
 *
 * @param stream   Borrowed.
 * @param host     Copied. It is an IP address, or a name, which is also sent to the server (SNI).
 * @param context  Borrowed. If it is NULL, the system's root certificates are trusted.
 */
AC_API AC_MUST_USE ac_task_t *ac_tls_connect(ac_stream_t *stream, const char *host,
                                             SSL_CTX *context);

/**
 * Like ac_tls_connect(), with an SSL from SSL_new(), which is consumed. Use it to resume a session,
 * for example.
 */
AC_API AC_MUST_USE ac_task_t *ac_tls_connect_ssl(ac_stream_t *stream, const char *host, SSL *ssl);

/** Connects with ac_tcp_connect(), and then does the handshake with ac_tls_connect(). */
AC_API AC_MUST_USE ac_task_t *ac_tls_dial(ac_loop_t *loop, const char *host, int port,
                                          SSL_CTX *context);

/**
 * Turns off the verification of servers, for the clients that use `context`. Anyone on the network
 * path can then read and change their data.
 *
 * @return 0, UV_EINVAL or UV_ENOMEM.
 */
AC_API int ac_tls_trust_anyone(SSL_CTX *context);

/**
 * Returns the stream's SSL, so that you can ask about the connection. It is borrowed until the
 * stream closes. Do not read from it, write to it or shut it down. It returns NULL if the stream is
 * not a TLS stream, or has closed.
 */
AC_API SSL *ac_tls_ssl(ac_stream_t *stream);

AC_END_DECLS

#endif
