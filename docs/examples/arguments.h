/* The command lines of the example programs. A bad one ends the program with status 2. */
#ifndef ARGUMENTS_H
#define ARGUMENTS_H

#include <stddef.h>
#include <stdint.h>

/* An option takes text if `text` is set, and else a number. Its variable holds the default. */
typedef struct {
  const char *name, *value_name, *help;
  int64_t *number, least, most;
  const char **text;
} option_t;

typedef struct {
  const char *name, *synopsis, *purpose;
  const option_t *options; /* ends with a NULL name */
} program_t;

typedef struct {
  char host[256];
  int port;
} endpoint_t;

/* Reads the options, answers --help, and returns the index in argv of the first operand. */
int read_arguments(const program_t *program, int argc, char **argv);

/* Reads HOST:PORT, or [IPV6]:PORT. */
endpoint_t read_endpoint(const char *text);

__attribute__((format(printf, 1, 2))) _Noreturn void refuse_arguments(const char *format, ...);

#endif
