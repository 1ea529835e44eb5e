/* Ending the program, for the few mistakes after which nothing safe can be done. */
#ifndef AC_BASE_FATAL_H
#define AC_BASE_FATAL_H

#include "compiler.h"

/* Prints the two parts as one sentence, and aborts. */
AC__COLD _Noreturn void ac__fatal(const char *message, const char *rest);

#endif
