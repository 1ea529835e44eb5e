#include "arguments.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPTIONS = 16 };

static const char *program_name;

void refuse_arguments(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "%s: ", program_name);
  vfprintf(stderr, format,
           arguments); /* NOLINT(clang-analyzer-valist.Uninitialized): it was started */
  fprintf(stderr, "\nTry '%s --help'.\n", program_name);
  va_end(arguments);
  exit(2);
}

static int64_t read_number(const char *what, const char *text, int64_t least, int64_t most) {
  char *end = NULL;
  errno = 0;
  int64_t number = strtoll(text, &end, 10);
  if (errno || end == text || *end || number < least || number > most) {
    refuse_arguments("%s must be a whole number from %" PRId64 " to %" PRId64 ", not '%s'", what,
                     least, most, text);
  }
  return number;
}

endpoint_t read_endpoint(const char *text) {
  endpoint_t endpoint = {0};
  const char *colon = strrchr(text, ':');
  size_t length = colon ? (size_t)(colon - text) : 0;
  size_t bracket = length > 2 && text[0] == '[' && colon[-1] == ']';
  length -= 2 * bracket;
  if (!length || length >= sizeof endpoint.host ||
      strcspn(text + bracket, bracket ? "[] " : "[] /:") < length) {
    refuse_arguments("'%s' is not HOST:PORT, such as localhost:80 or [::1]:80", text);
  }
  memcpy(endpoint.host, text + bracket, length);
  endpoint.port = (int)read_number("the port", colon + 1, 1, UINT16_MAX);
  return endpoint;
}

static _Noreturn void show_help(const program_t *program) {
  printf("Usage: %s %s\n%s\n\n", program->name, program->synopsis, program->purpose);
  for (const option_t *option = program->options; option->name; option++) {
    int width = printf("  %s %s", option->name, option->value_name);
    printf("%*s%s", 28 - width, "", option->help);
    if (option->number && *option->number >= 0) printf(" (default %" PRId64 ")", *option->number);
    putchar('\n');
  }
  exit(0);
}

int read_arguments(const program_t *program, int argc, char **argv) {
  struct option known[MAX_OPTIONS] = {{"help", no_argument, NULL, 'h'}};
  program_name = program->name;
  for (int i = 0; program->options[i].name; i++) {
    known[i + 1] = (struct option){program->options[i].name + 2, required_argument, NULL, 0};
  }
  for (int found = 0, index = 0; (found = getopt_long(argc, argv, ":h", known, &index)) != -1;) {
    if (found == 'h') show_help(program);
    if (found == ':') refuse_arguments("%s needs a value", argv[optind - 1]);
    if (found == '?' && optopt) refuse_arguments("there is no option -%c", optopt);
    if (found == '?') refuse_arguments("there is no option %s", argv[optind - 1]);
    const option_t *option = &program->options[index - 1];
    if (option->text) {
      *option->text = optarg;
    } else {
      *option->number = read_number(option->name, optarg, option->least, option->most);
    }
  }
  return optind;
}
