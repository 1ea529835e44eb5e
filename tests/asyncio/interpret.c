/* Runs each line of its input as a program on virtual time, and prints how and when each marked
 * task ended. compare.py writes the programs, in prefix form, and runs them on asyncio too.
 * NOLINTBEGIN(misc-no-recursion): programs are small trees. */
#include <asynccancel.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NODES = 2000, MAX_CHILDREN = 4 };

typedef struct node {
  char kind;
  long number;
  size_t count;
  struct node *children[MAX_CHILDREN];
} node_t;

static node_t nodes[MAX_NODES];
static size_t node_count;
static ac_loop_t *loop;

static node_t *parse(char **text) {
  if (node_count == MAX_NODES) abort();
  node_t *node = &nodes[node_count++];
  *text += strspn(*text, " ");
  node->kind = *(*text)++;
  node->number = strtol(*text, text, 10);
  node->count = strtoul(*text, text, 10);
  for (size_t i = 0; i < node->count; i++) node->children[i] = parse(text);
  return node;
}

static ac_task_t *build(node_t *node);

static ac_task_t *first_child(ac_loop_t *on, ac_result_t *result, void *node) {
  (void)on, (void)result;
  return build(((node_t *)node)->children[0]);
}

static ac_task_t *second_child(ac_loop_t *on, ac_result_t *result, void *node) {
  (void)on, (void)result;
  return build(((node_t *)node)->children[1]);
}

static ac_task_t *fail(ac_loop_t *on, ac_result_t *result, void *node) {
  (void)result;
  return ac_ready(on, ac_error((int)((node_t *)node)->number));
}

static ac_task_t *mark(ac_loop_t *on, ac_result_t *result, void *node) {
  char text[AC_TEXT_SIZE];
  printf("%ld %s at %lld;", ((node_t *)node)->number, ac_result_text(result, text, sizeof text),
         (long long)ac_now_ms(on));
  return NULL;
}

static void cancel(void *task) {
  ac_cancel(task);
  ac_unref(task);
}

static ac_task_t *cancel_later(ac_loop_t *on, ac_result_t *result, void *data) {
  node_t *node = data;
  ac_task_t *task = first_child(on, result, node);
  ac_detach(ac_defer(ac_sleep_ms(on, node->number), cancel, ac_ref(task)), NULL, NULL);
  return task;
}

static ac_task_t *build_fan(const node_t *node) {
  ac_task_t *children[MAX_CHILDREN];
  for (size_t i = 0; i < node->count; i++) children[i] = build(node->children[i]);
  if (node->kind != 'G') {
    return ac_gather(loop, children, node->count, node->kind == 'r' ? AC_RETURN_EXCEPTIONS : 0);
  }
  ac_group_t *group = ac_group_new(loop, AC_NO_LIMIT, 0);
  for (size_t i = 0; i < node->count; i++) ac_group_add(group, children[i]);
  return ac_group_join(group, NULL);
}

static ac_task_t *start(ac_loop_t *on, ac_result_t *result, void *data) {
  node_t *node = data;
  switch (node->kind) {
    case 's':
      return ac_sleep_ms(on, node->number);
    case 'e':
      return fail(on, result, node);
    case 'm':
      return ac_finally(build(node->children[0]), mark, node);
    case 't':
      return ac_then(build(node->children[0]), second_child, node);
    case 'c':
      return ac_catch(build(node->children[0]), second_child, node);
    case 'a':
      return ac_catch_cancel(build(node->children[0]), second_child, node);
    case 'f':
      return ac_finally(build(node->children[0]), second_child, node);
    case 'o':
      return ac_on_cancel(build(node->children[0]), second_child, node);
    case 'w':
      return ac_wait_for_ms(build(node->children[0]), node->number);
    case 'k':
      return cancel_later(on, result, node);
    default:
      return build_fan(node);
  }
}

/* As in Python, nothing inside a task exists until the task runs. */
static ac_task_t *build(node_t *node) {
  return ac_call(loop, start, node);
}

/* NOLINTEND(misc-no-recursion) */

static void ignore_report(const ac_report_t *report, void *data) {
  (void)report, (void)data;
}

int main(void) {
  static char line[65536];
  uv_loop_t *uv = uv_default_loop();
  while (fgets(line, sizeof line, stdin)) {
    char *text = line;
    node_count = 0;
    if (ac_loop_new(uv, &(ac_loop_options_t){.virtual_time = true, .report = ignore_report},
                    &loop) != 0) {
      return 1;
    }
    ac_result_t outcome = ac_run(build(parse(&text)));
    ac_result_clear(&outcome);
    putchar('\n');
    ac_loop_close(loop, NULL, NULL);
    uv_run(uv, UV_RUN_DEFAULT);
  }
  return uv_loop_close(uv) != 0;
}
