/* What is particular to TLS. tests/stream/every_transport.c has the rest, and tests/examples other
 * peers. */
#include <openssl/err.h>
#include <string.h>
#include <unistd.h>

#include "support/certificates.h"
#include "support/links.h"

TLS_SUITE(tls);

static char got[1 << 15];
static ac_stream_t *plain[2], *ends[2];
static ac_result_t outcomes[2]; /* the client's and the server's */

static void finish_handshakes(ac_task_t *client, ac_task_t *server) {
  ac_result_t both = ac_run(AC_GATHER(loop, AC_RETURN_EXCEPTIONS, client, server));
  for (int i = 0; i < 2; i++) {
    outcomes[i] = ((ac_outcomes_t *)both.ptr)->at[i];
    ends[i] = outcomes[i].status == AC_OK ? ac_take(&outcomes[i]) : NULL;
  }
  ac_result_clear(&both);
  release_both(plain);
}

static void shake_hands(const char *host, SSL_CTX *client, SSL_CTX *server) {
  link_streams(IN_MEMORY, plain);
  finish_handshakes(ac_tls_connect(plain[0], host, client), ac_tls_accept(plain[1], server));
}

static void assert_says(ac_result_t result, const char *words) {
  char text[AC_TEXT_SIZE];
  cr_assert(strstr(ac_result_text(&result, text, sizeof text), words), "wanted '%s', got '%s'",
            words, text);
}

static void assert_talks(void) {
  cr_assert(ends[0] && ends[1], "%d and %d", outcomes[0].error, outcomes[1].error);
  for (int i = 0; i < 2; i++) {
    number_of(ac_put(ends[i], "ping", 4));
    cr_assert(number_of(ac_read_exactly(ends[!i], got, 4)) == 4 && !memcmp(got, "ping", 4));
  }
}

/* Closes `ends`, and shakes hands again with their session. */
static void resume(const char *host, SSL_CTX *client, SSL_CTX *server) {
  assert_talks(); /* which brings the tickets */
  SSL *ssl = SSL_new(client);
  SSL_set_session(ssl, SSL_get0_session(ac_tls_ssl(ends[0])));
  release_both(ends);
  link_streams(IN_MEMORY, plain);
  finish_handshakes(ac_tls_connect_ssl(plain[0], host, ssl), ac_tls_accept(plain[1], server));
}

Test(tls, a_name_or_an_address_is_verified_and_only_a_name_is_sent) {
  const char *hosts[] = {"localhost", "LOCALHOST.", "127.0.0.1", "::1", "[::1%1]"};
  for (int i = 0; i < 5; i++) {
    shake_hands(hosts[i], client_context(), server_context());
    assert_talks();
    cr_assert_eq(SSL_get_servername(ac_tls_ssl(ends[1]), TLSEXT_NAMETYPE_host_name) != NULL, i < 2);
    release_both(ends);
  }
}

Test(tls, a_bad_certificate_is_refused_in_words) {
  const struct {
    identity_t identity;
    const char *host, *words;
  } cases[] = {{{.names = "DNS:localhost", .has_expired = true},
                "localhost",
                "TLS: certificate has expired"},
               {{.names = "DNS:localhost", .signs_itself = true}, "localhost", "self-signed"},
               {{.names = "DNS:other.test"}, "localhost", "hostname mismatch"},
               {{.names = "DNS:w*.a.test"}, "www.a.test", "hostname mismatch"},
               {{.names = "DNS:127.0.0.1"}, "127.0.0.1", "IP address mismatch"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    shake_hands(cases[i].host, client_context(), context_of(cases[i].identity));
    assert_says(outcomes[0], cases[i].words);
    assert_says(outcomes[1], "alert");
  }
  shake_hands("localhost", NULL, server_context());
  assert_says(outcomes[0], "certificate");
  forget_heap(); /* the system's store stays */
  cr_assert_eq(ERR_peek_error(), 0);
}

Test(tls, only_the_separate_call_opts_out_of_verifying) {
  SSL_CTX *server = context_of(
      (identity_t){.names = "DNS:other.test", .has_expired = true, .signs_itself = true});
  SSL_CTX *client = context_of((identity_t){0});
  SSL_CTX_set_verify(client, SSL_VERIFY_NONE, NULL);
  shake_hands("localhost", client, server);
  cr_assert_null(ends[0]);
  cr_assert_eq(ac_tls_trust_anyone(client), 0);
  shake_hands("localhost", client, server);
  assert_talks();
  release_both(ends);
}

Test(tls, bad_arguments_are_refused_and_leave_the_stream_alone) {
  const char *hosts[] = {NULL, "", ".localhost", "[localhost]", "[]"};
  link_streams(IN_MEMORY, plain);
  for (int i = 0; i < 5; i++) {
    cr_assert_eq(error_of(ac_tls_connect(plain[0], hosts[i], client_context())), UV_EINVAL);
  }
  cr_assert_eq(error_of(ac_tls_accept(plain[0], NULL)), UV_EINVAL);
  cr_assert(!ac_tls_ssl(plain[0]) && number_of(ac_write(plain[0], "x", 1)) == 1);
  release_both(plain);
}

Test(tls, version_1_2_works_and_an_older_one_is_refused_with_any_context) {
  SSL_CTX *contexts[] = {context_of((identity_t){0}),
                         context_of((identity_t){.names = "DNS:localhost"})};
  for (int version = TLS1_2_VERSION; version >= TLS1_1_VERSION; version--) {
    for (int i = 0; i < 2; i++) {
      SSL_CTX_set_security_level(contexts[i], 0);
      SSL_CTX_set_min_proto_version(contexts[i], 0);
      SSL_CTX_set_max_proto_version(contexts[i], version);
    }
    shake_hands("localhost", contexts[0], contexts[1]);
    if (version == TLS1_2_VERSION) assert_talks();
    cr_assert_eq(!ends[0] && !ends[1], version == TLS1_1_VERSION);
    release_both(ends);
  }
}

Test(tls, a_close_is_a_clean_end_and_a_cut_is_an_error) {
  for (int cut = 0; cut < 2; cut++) {
    link_streams(OVER_TLS_IN_MEMORY, ends);
    number_of(ac_write(ends[0], "last", 4));
    number_of(ac_flush(ends[0]));
    if (cut) ac_reset_on_close(ends[0]); /* in memory, the lower stream then just ends */
    number_of(ac_io_close(ends[0]));
    cr_assert_eq(number_of(ac_read(ends[1], got, 9)), 4);
    assert_says(ac_run(ac_read(ends[1], got, 9)), cut ? "unexpected eof" : "ok");
    ac_io_unref(ends[1]);
  }
}

Test(tls, an_upgrade_works_and_plaintext_that_was_read_ahead_breaks_the_handshake) {
  for (int injected = 0; injected < 2; injected++) {
    link_streams(IN_MEMORY, plain);
    number_of(ac_put(plain[0], "STARTTLS\nREMOVE ALL\n", injected ? 20 : 9));
    ac_task_t *client = ac_spawn(ac_tls_connect(plain[0], "localhost", client_context()));
    number_of(ac_read_until(plain[1], got, 99, "\n", 1));
    cr_assert_eq(error_of(ac_write(plain[0], "x", 1)), UV_EBUSY);
    finish_handshakes(client, ac_tls_accept(plain[1], server_context()));
    if (injected) assert_says(outcomes[1], "TLS: wrong version number");
    if (!injected) assert_talks();
    release_both(ends);
  }
}

static ac_task_t *accept_securely(const ac_client_t *client) {
  return ac_tls_accept(client->stream, server_context());
}

Test(tls, a_silent_peer_loses_its_place_and_a_failure_is_reported_in_words) {
  ac_listener_t *listener = listen_on_loopback();
  int peers[] = {connect_to_port(ac_io_port(listener)), connect_to_port(ac_io_port(listener))};
  send_text(peers[1], "GET / HTTP/1.1\r\n\r\n");
  ac_task_t *server =
      ac_serve(listener, accept_securely, NULL, &(ac_serve_options_t){.max_connections = 1});
  assert_ends(ac_wait_for(server, 31), AC_TIMEOUT, 31000);
  cr_assert(was_reported("client 127.0.0.1:"));
  expect_report(AC_REPORT_ERROR, "timed out");
  expect_report(AC_REPORT_ERROR, ": its handler failed: TLS: http request");
  for (int i = 0; i < 2; i++) close(peers[i]);
}

Test(tls, closing_the_lower_closes_the_stream_on_it_first) {
  link_streams(IN_MEMORY, plain);
  ac_stream_t *lower = ac_io_ref(plain[0]);
  finish_handshakes(ac_tls_connect(plain[0], "localhost", client_context()),
                    ac_tls_accept(plain[1], server_context()));
  cr_assert_eq(ac_try_put(ends[0], "last", 4), 0);
  number_of(ac_io_close(lower));
  cr_assert_eq(number_of(ac_read(ends[1], got, 9)), 4);
  cr_assert_eq(number_of(ac_read(ends[1], got, 9)), 0);
  cr_assert(error_of(ac_read(ends[0], got, 9)) == UV_EBADF && !ac_tls_ssl(ends[0]));
  release_both(ends);
}

Test(tls, a_key_update_and_a_stale_error_disturb_nothing) {
  link_streams(OVER_TLS, ends);
  cr_assert_eq(ac_io_handle(ends[0])->type, UV_TCP);
  cr_assert(SSL_key_update(ac_tls_ssl(ends[0]), SSL_KEY_UPDATE_REQUESTED));
  assert_talks();
  ERR_raise(ERR_LIB_SSL, SSL_R_BAD_PACKET);
  cr_assert_eq(ac_run(ac_wait_for_ms(ac_read(ends[0], got, 9), 1)).status, AC_TIMEOUT);
  assert_talks();
  release_both(ends);
}

static int choose_h2(SSL *ssl, const unsigned char **chosen, unsigned char *size,
                     const unsigned char *offered, unsigned offered_size, void *data) {
  (void)ssl, (void)data;
  int outcome = SSL_select_next_proto((unsigned char **)chosen, size, (const unsigned char *)"\2h2",
                                      3, offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

Test(tls, alpn_and_client_certificates_are_openssls_own) {
  SSL_CTX *server = context_of((identity_t){.names = "DNS:localhost"});
  SSL_CTX *client = context_of((identity_t){.names = "DNS:client.test"});
  SSL_CTX_set_alpn_select_cb(server, choose_h2, NULL);
  SSL_CTX_set_alpn_protos(client, (const unsigned char *)"\3foo\2h2", 7);
  SSL_CTX_set_verify(server, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
  shake_hands("localhost", client, server);
  const unsigned char *chosen = NULL;
  unsigned size = 0;
  SSL_get0_alpn_selected(ac_tls_ssl(ends[0]), &chosen, &size);
  cr_assert(size == 2 && !memcmp(chosen, "h2", 2) &&
            SSL_get0_peer_certificate(ac_tls_ssl(ends[1])));
  release_both(ends);
  shake_hands("localhost", client_context(), server);
  assert_says(outcomes[1], "peer did not return a certificate");
  release_both(ends);
}

Test(tls, a_session_is_resumed_but_not_for_another_name) {
  const char *hosts[] = {"localhost", "other.test"};
  for (int i = 0; i < 2; i++) {
    link_streams(OVER_TLS_IN_MEMORY, ends);
    resume(hosts[i], client_context(), server_context());
    if (i) cr_assert_eq(outcomes[0].error, AC_TLS_CERTIFICATE_ERROR(X509_V_ERR_HOSTNAME_MISMATCH));
    if (!i) cr_assert(SSL_session_reused(ac_tls_ssl(ends[0])));
    release_both(ends);
  }
}

Test(tls, an_idle_stream_holds_no_record_buffers) {
  link_streams(OVER_TLS_IN_MEMORY, ends);
  assert_talks();
  ac_task_t *read = ac_spawn(ac_read_chunk(ends[0]));
  settle_down();
  size_t before = heap_bytes();
  cr_assert(SSL_free_buffers(ac_tls_ssl(ends[0])) && SSL_free_buffers(ac_tls_ssl(ends[1])));
  cr_assert_lt(before - heap_bytes(), 4096);
  ac_cancel(read);
  ac_run(read);
  release_both(ends);
}

static int accept_self_signed(int is_trusted, X509_STORE_CTX *check) {
  return is_trusted || X509_STORE_CTX_get_error(check) == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT;
}

static int refuse_certificate(int is_trusted, X509_STORE_CTX *check) {
  (void)is_trusted, (void)check;
  return 0;
}

static int refuse_chain(X509_STORE_CTX *check, void *data) {
  (void)check, (void)data;
  return 0;
}

Test(tls, the_programs_callback_decides_also_for_a_resumed_session) {
  SSL_CTX *server = context_of((identity_t){.names = "DNS:localhost", .signs_itself = true});
  SSL_CTX *client = context_of((identity_t){0});
  SSL_CTX_set_verify(client, SSL_VERIFY_PEER, accept_self_signed);
  shake_hands("localhost", client, server);
  resume("localhost", client, server);
  cr_assert(ends[0] && SSL_session_reused(ac_tls_ssl(ends[0])));
  resume("other.test", client, server);
  cr_assert_null(ends[0]);
  release_both(ends);
  ac_tls_trust_anyone(client);
  SSL_CTX_set_verify(client, SSL_VERIFY_PEER, refuse_certificate);
  shake_hands("localhost", client, server);
  assert_says(outcomes[0], "self-signed");
  SSL_CTX_set_cert_verify_callback(client, refuse_chain, NULL);
  shake_hands("localhost", client, server);
  assert_says(outcomes[0], "application verification failure");
}

Test(tls, a_host_name_that_is_not_ascii_is_refused_in_words) {
  link_streams(IN_MEMORY, plain);
  assert_says(ac_run(ac_tls_connect(plain[0], "b\xc3\xbc.test", client_context())), "Punycode");
  release_both(plain);
}

/* ---- With the openssl command ---- */

static void run_shell(const char *folder, const char *script) {
  const char *args[] = {"sh", "-ec", script, NULL};
  ac_result_t ran =
      ac_run(ac_run_process(loop, &(ac_process_options_t){.args = args, .cwd = folder}, NULL));
  cr_assert(ran.status == AC_OK && !((ac_output_t *)ran.ptr)->status, "%s", script);
  ac_result_clear(&ran);
}

static char folder[] = P_tmpdir "/asynccancel-XXXXXX";

static void make_certificate(void) {
  reopen_loop((ac_loop_options_t){0});
  cr_assert(mkdtemp(folder) && chdir(folder) == 0);
  run_shell(folder,
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /O=test "
            "-addext subjectAltName=IP:127.0.0.1 -keyout key -out certificate");
}

Test(tls, a_file_that_cannot_be_used_is_refused_with_its_cause) {
  make_certificate();
  run_shell(folder,
            "openssl pkey -in key -aes128 -passout pass:secret -out locked;"
            "openssl pkey -in key -outform DER -out binary; openssl genpkey -algorithm ed25519 "
            "-out other");
  const char *cases[][3] = {{"certificate", "locked", "password"},
                            {"certificate", "other", "does not belong"},
                            {"certificate", "binary", "no private key in PEM form"},
                            {"binary", "key", "no certificate in PEM form"},
                            {"certificate", "missing", "ENOENT"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    SSL_CTX *context = NULL;
    assert_says(ac_error(ac_tls_server_context(cases[i][0], cases[i][1], &context)), cases[i][2]);
    cr_assert(!context && !ERR_peek_error());
  }
  run_shell(folder, "rm ./*; rmdir \"$PWD\"");
  forget_heap(); /* OpenSSL keeps its decoders */
}

static int choose_context(SSL *ssl, int *alert, void *strict) { /* NOLINT: OpenSSL's signature */
  (void)alert;
  SSL_set_SSL_CTX(ssl, strict);
  SSL_set_verify(ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
  return SSL_CLIENT_HELLO_SUCCESS;
}

Test(tls, a_session_of_one_context_does_not_skip_the_certificate_that_another_demands) {
  SSL_CTX *servers[2];
  SSL_CTX *client = context_of((identity_t){0});
  make_certificate();
  ac_tls_trust_anyone(client);
  for (int i = 0; i < 2; i++) {
    cr_assert_eq(ac_tls_server_context("certificate", "key", &servers[i]), 0);
  }
  shake_hands("localhost", client, servers[0]);
  SSL_CTX_set_client_hello_cb(servers[0], choose_context, servers[1]);
  resume("localhost", client, servers[0]);
  assert_says(outcomes[1], "peer did not return a certificate");
  release_both(ends);
  for (int i = 0; i < 2; i++) SSL_CTX_free(servers[i]);
  run_shell(folder, "rm ./*; rmdir \"$PWD\"");
  forget_heap(); /* OpenSSL keeps its decoders */
}

/* Connects to OpenSSL's own server, with the default context, and expects these words. */
static void dial_with_systems_roots(const char *version, const char *words) {
  const char *args[] = {"openssl", "s_server", "-accept", "127.0.0.1:0", "-cert", "certificate",
                        "-key",    "key",      "-rev",    version,       NULL};
  ac_process_t *server = NULL;
  ac_process_options_t options = {.args = args, .pipe[1] = true, .stdio[2].kind = AC_STDIO_NOWHERE};
  cr_assert_eq(ac_process_spawn(loop, &options, &server), 0);
  number_of(ac_skip_until(ac_process_pipe(server, 1), "127.0.0.1:", 10));
  number_of(ac_read_until(ac_process_pipe(server, 1), got, 9, "\n", 1));
  ac_result_t dialled = ac_run(ac_tls_dial(loop, "127.0.0.1", (int)strtol(got, NULL, 10), NULL));
  assert_says(dialled, words);
  if (dialled.status == AC_OK) {
    cr_assert_eq(SSL_get_verify_result(ac_tls_ssl(dialled.ptr)), X509_V_OK);
    number_of(ac_put(dialled.ptr, "abc\n", 4));
    cr_assert(number_of(ac_read_exactly(dialled.ptr, got, 4)) == 4 && !memcmp(got, "cba\n", 4));
  }
  ac_result_clear(&dialled);
  number_of(ac_io_close(server));
}

static void set_systems_roots(const char *bundle) {
  make_certificate();
  setenv("SSL_CERT_FILE", bundle, 1);
  setenv("SSL_CERT_DIR", folder, 1);
}

static void remove_systems_roots(void) {
  run_shell(folder, "rm ./*; rmdir \"$PWD\"");
  forget_heap(); /* the system's store stays */
}

Test(tls, a_root_that_only_the_bundle_has_is_trusted) {
  set_systems_roots("certificate");
  dial_with_systems_roots("-tls1_3", "ok");
  dial_with_systems_roots("-tls1_2", "ok");
  remove_systems_roots();
}

Test(tls, a_handshake_of_version_1_2_can_wait_for_the_bundle_too) {
  set_systems_roots("certificate");
  dial_with_systems_roots("-tls1_2", "ok");
  remove_systems_roots();
}

Test(tls, a_root_that_the_system_lacks_is_refused_before_and_after_the_bundle_is_read) {
  set_systems_roots("missing");
  dial_with_systems_roots("-tls1_3", "self-signed certificate");
  dial_with_systems_roots("-tls1_3", "self-signed certificate");
  remove_systems_roots();
}

/* The bundle is read only once, so the second certificate is trusted only if that came later. */
Test(tls, the_bundle_is_not_read_until_the_directory_of_roots_fails) {
  set_systems_roots("bundle");
  run_shell(folder, "cp certificate \"$(openssl x509 -hash -noout -in certificate).0\"");
  dial_with_systems_roots("-tls1_3", "ok");
  run_shell(folder,
            "openssl req -x509 -key key -subj /O=other -addext subjectAltName=IP:127.0.0.1 "
            "-out certificate; cp certificate bundle");
  dial_with_systems_roots("-tls1_3", "ok");
  remove_systems_roots();
}
