#include <string.h>

#include "support/parts.h"

SUITE(dump);

static char text[16384];

static void add_line(const char *line, void *data) {
  (void)data;
  snprintf(text + strlen(text), sizeof text - strlen(text), "%s\n", line);
}

static const char *dump_of(const ac_task_t *root) {
  text[0] = '\0';
  ac_dump_lines(loop, root, add_line, NULL);
  return text;
}

Test(dump, it_shows_each_wait_its_age_its_deadline_and_its_cancel_state) {
  static manual_t work; /* it outlives the test */
  ac_group_t *group = ac_group_new(loop, AC_NO_LIMIT, 0);
  ac_group_add(group, ac_named(ac_wait_for_ms(stoppable(&work), 4000), "client 1"));
  ac_group_add(group, ac_named(ac_wait_for_ms(cleaned_in(forever(), 1700), 100), "client 2"));
  ac_group_add(group, AC_GATHER(loop, 0, forever(), ac_yield(loop), ac_shield(forever())));
  ac_task_t *server = ac_named(ac_group_join(group, forever()), "server");
  ac_detach(ac_ref(server), NULL, NULL);
  number_of(ac_sleep_ms(loop, 1500));
  cr_assert_str_eq(dump_of(NULL),
                   "server > join > group\n"
                   "  sleep [for 1.5 s]\n"
                   "  client 1 > wait_for [2.5 s left] > stoppable [for 1.5 s]\n"
                   "  client 2 > wait_for [0 ms left] > finally [cancelled: deadline] [cleaning up]"
                   " > sleep [for 1.4 s] [300 ms left]\n"
                   "  gather\n"
                   "    sleep [for 1.5 s]\n"
                   "    shield > sleep [for 1.5 s]\n");
  ac_abort(server);
  cr_assert(strstr(dump_of(server), "server [aborted] > join > group\n  sleep [aborted] [ready]\n"),
            "%s", text);
  ac_unref(server);
}

Test(dump, it_shows_unstarted_tasks_and_writes_to_a_file) {
  ac_task_t *task = ac_named(ac_catch(ac_yield(loop), ok_step, NULL), "two\nlines");
  FILE *file = fmemopen(text, sizeof text, "w");
  ac_dump(loop, file);
  fclose(file);
  cr_assert_str_eq(text, "two?lines [not started] > catch > yield\n");
  number_of(ac_ref(task));
  cr_assert_str_eq(dump_of(task), "");
  ac_unref(task);
}

Test(dump, a_long_chain_keeps_its_two_ends) {
  ac_task_t *task = ac_named(forever(), "inmost");
  for (int i = 0; i < 100000; i++) task = ac_then(task, ok_step, NULL);
  task = ac_spawn(ac_named(task, "outmost"));
  drain();
  const char *line = dump_of(task);
  cr_assert(strncmp(line, "outmost > then", 14) == 0 && strstr(line, " ...") &&
                strstr(line, "> sleep [for 0 ms]\n"),
            "%s", line);
  ac_unref(task);
}
