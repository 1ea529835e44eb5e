/* A group that is inside its task from birth. */
#include <asynccancel/coroutine.h>
#include <asynccancel/group.h>

typedef struct {
  size_t limit;
  unsigned flags;
  ac_task_t *(*body)(ac_loop_t *loop, ac_group_t *group, void *data);
  void *data;
} scope_t;

static ac_task_t *open_and_join(ac_co_t *co, void *state) {
  const scope_t *self = state;
  AC_BEGIN(co);
  if (!self->body) AC_RETURN(co, ac_error(UV_EINVAL));
  ac_group_t *group = ac_group_new(co->loop, self->limit, self->flags);
  AC_RETURN_FROM(co, ac_group_join(group, self->body(co->loop, group, self->data)));
  AC_END(co);
}

ac_task_t *ac_with_group(ac_loop_t *loop, size_t limit, unsigned flags,
                         ac_task_t *(*body)(ac_loop_t *loop, ac_group_t *group, void *data),
                         void *data) {
  scope_t scope = {limit, flags, body, data};
  return ac_coroutine(loop, open_and_join, &scope, sizeof scope);
}
