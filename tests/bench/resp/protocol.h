/* What the C and C++ servers share: the Redis protocol, and a store. Every server is run as
 * `SERVER ordinary|in-place PORT IDLE_MS REQUEST_MS`, and answers GET, SET, PING and INFO. */
#ifndef RESP_PROTOCOL_H
#define RESP_PROTOCOL_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MAX_WORDS = 3, MAX_WORD = 256, MAX_HEADER = 8, MAX_REPLY = MAX_HEADER + MAX_WORD + 2 };
enum { MAX_REQUEST = MAX_HEADER + MAX_WORDS * MAX_REPLY };

typedef struct {
  const char *bytes;
  size_t size;
} word_t;

typedef struct {
  int count;
  word_t words[MAX_WORDS];
} command_t;

typedef struct {
  bool is_in_place;
  int port, idle_ms, request_ms;
} settings_t;

/* Exits if the arguments are wrong. */
settings_t read_settings(int argc, char **argv);

/* The number in a line such as "*3\r\n" or "$16\r\n", if that begins with `mark`. Else -1. */
int header_value(const char *line, size_t size, char mark);

/* Returns the size of the request at the start of `bytes`, 0 if it is not all there, or -1. */
ptrdiff_t parse_request(const char *bytes, size_t size, command_t *command);

/* The reply lasts until the next call. */
word_t run_command(const command_t *command);

#ifdef __cplusplus
}
#endif

#endif
