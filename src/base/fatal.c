/* Ending the program with a message. */
#include "fatal.h"

#include <stdio.h>
#include <stdlib.h>

void ac__fatal(const char *message, const char *rest) {
  fprintf(stderr, "asynccancel: fatal: %s%s\n", message, rest);
  abort();
}
