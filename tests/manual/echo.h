/* The handler of the README's server, which echoes lines. */
#ifndef TESTS_ECHO_H
#define TESTS_ECHO_H

#include <asynccancel.h>

ac_task_t *echo(const ac_client_t *client);

#endif
