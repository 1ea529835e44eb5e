/**
 * @file
 * TLS, as a stream like any other. It is a library of its own, asynccancel-tls, on OpenSSL 3:
 * `#include <asynccancel/tls.h>`.
 *
 * Every read, write, put, copy, relay, deadline and close works as on a plain stream. A write
 * counts the plaintext that is committed. ac_write_end() and a close send close_notify, unless the
 * stream is torn or reset. A connection that ends without one is an error, and not an end.
 *
 * With any context, it is TLS 1.2 or later, and there is no renegotiation. Anything else, such as
 * ALPN, client certificates and resumption, is OpenSSL's own interface on the SSL_CTX or the SSL.
 *
 * An error of TLS has a negative code that is not libuv's. ac_result_text() puts it into words,
 * such as "TLS: certificate has expired".
 */
#ifndef ASYNCCANCEL_TLS_H
#define ASYNCCANCEL_TLS_H

#include <openssl/ssl.h>

#include "stream.h"

AC_BEGIN_DECLS

/** The error for a certificate that fails with a code such as X509_V_ERR_CERT_HAS_EXPIRED. */
#define AC_TLS_CERTIFICATE_ERROR(code) (-0x100000 - (int)(code))

/**
 * Makes a server's context. It reads the two files now, and blocks while it does.
 *
 * @param certificate_file  PEM: the server's certificate, and then those of its issuers.
 * @param key_file          PEM: its private key, with no password. It may be the same file.
 * @param context           Set to the context, for SSL_CTX_free(), or to NULL on failure.
 * @return 0, a libuv code such as UV_ENOENT, or an error of TLS.
 */
AC_API int ac_tls_server_context(const char *certificate_file, const char *key_file,
                                 SSL_CTX **context);

/**
 * Does a server's handshake on `stream`. The value is an owned ac_stream_t that stands on it. Bytes
 * that `stream` had read ahead go to the handshake, so they can never pass for decrypted ones.
 *
 * From the start of the task, `stream` is the new one's carrier: its own tasks fail with UV_EBUSY,
 * and it closes with the new one. So it closes if the handshake fails or is cancelled. A peer that
 * takes over 30 s gives AC_TIMEOUT.
 *
 * Inside ac_serve() it first waits as ac_next_request() does, before `stream` becomes a carrier. If
 * the client closes without a byte, or the server drains, it ends AC_CANCELLED, which is not
 * reported.
 *
 * @param stream   Borrowed. The task takes its own reference.
 * @param context  Borrowed in the same way.
 */
AC_API AC_MUST_USE ac_task_t *ac_tls_accept(ac_stream_t *stream, SSL_CTX *context);

/**
 * Does a client's handshake, as ac_tls_accept() does a server's, but with no deadline of its own.
 * The certificate's chain and its name or address are verified.
 *
 * @param stream   Borrowed.
 * @param host     Copied. A name, which is also sent to the server (SNI), or an IP address.
 * @param context  Borrowed. NULL trusts the system's store, which the first such task reads on the
 * thread pool.
 */
AC_API AC_MUST_USE ac_task_t *ac_tls_connect(ac_stream_t *stream, const char *host,
                                             SSL_CTX *context);

/** ac_tls_connect() with an SSL from SSL_new(), which is consumed: to resume a session, say. */
AC_API AC_MUST_USE ac_task_t *ac_tls_connect_ssl(ac_stream_t *stream, const char *host, SSL *ssl);

/** ac_tcp_connect(), and then ac_tls_connect(). */
AC_API AC_MUST_USE ac_task_t *ac_tls_dial(ac_loop_t *loop, const char *host, int port,
                                          SSL_CTX *context);

/**
 * Opts out of verifying servers, for the clients that are made from `context`. Anyone on the path
 * can then read and change what they send.
 *
 * @return 0, UV_EINVAL or UV_ENOMEM.
 */
AC_API int ac_tls_trust_anyone(SSL_CTX *context);

/**
 * The SSL of a stream, borrowed until that closes, to ask about the connection. Do not read, write
 * or shut it down. NULL if the stream is not TLS, or has closed.
 */
AC_API SSL *ac_tls_ssl(ac_stream_t *stream);

AC_END_DECLS

#endif
