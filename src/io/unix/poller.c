/* The loop's own epoll or kqueue descriptor. It is made with the first stream or listener, so that
 * a write can wait when descriptors have run out. */
#include "poller.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/lock.h"

#if defined(__linux__) && !defined(AC__USE_KQUEUE)
#define HAS_EPOLL
#include <sys/epoll.h>
#else
#include <sys/event.h>
#endif

enum { EVENTS_AT_ONCE = 256 };

struct ac__poller {
  ac__service_t service;
  int fd;
  size_t watched;
  ac__ready_cb ready;
  ac__watch_t **registered; /* by descriptor, to be registered again after a fork */
  size_t places;
  ac__ring_t guards;
  ac__fork_hook_t fork_hook;
  bool has_forked; /* so its descriptor only holds the number */
  AC__OWN_HANDLE(uv_poll_t) poll;
  AC__OWN_HANDLE(uv_prepare_t) prepare;
};

static void tell(ac__poller_t *poller, ac__watch_t *watch, int events);

#ifdef HAS_EPOLL

static int open_queue(void) {
  return epoll_create1(EPOLL_CLOEXEC);
}

static int change(int queue, ac__watch_t *watch, int events) {
  struct epoll_event event = {.events = (events & UV_READABLE ? EPOLLIN : 0U) |
                                        (events & UV_WRITABLE ? EPOLLOUT : 0U) |
                                        (events & UV_DISCONNECT ? EPOLLRDHUP : 0U),
                              .data.ptr = watch};
  int operation = !events ? EPOLL_CTL_DEL : watch->registered ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
  return epoll_ctl(queue, operation, watch->fd, &event);
}

static void dispatch(ac__poller_t *poller) {
  struct epoll_event came[EVENTS_AT_ONCE];
  for (int i = 0, count = epoll_wait(poller->fd, came, EVENTS_AT_ONCE, 0); i < count; i++) {
    ac__watch_t *watch = came[i].data.ptr;
    uint32_t bits = came[i].events & (EPOLLERR | EPOLLHUP) ? UINT32_MAX : came[i].events;
    tell(poller, watch,
         (bits & EPOLLIN ? UV_READABLE : 0) | (bits & EPOLLOUT ? UV_WRITABLE : 0) |
             (bits & EPOLLRDHUP ? UV_DISCONNECT : 0));
  }
}

#else

static int open_queue(void) {
  int queue = kqueue();
  if (queue >= 0) fcntl(queue, F_SETFD, FD_CLOEXEC);
  return queue;
}

static int change_filter(int queue, ac__watch_t *watch, short filter, int mask, int events) {
  if (!(watch->registered & mask) && !(events & mask)) return 0;
  /* A hang-up is a flag of the read filter, which must not fire on and on for unread bytes. */
  int flags = !(events & mask) ? EV_DELETE : filter == EVFILT_READ ? EV_ADD | EV_CLEAR : EV_ADD;
  struct kevent event;
  EV_SET(&event, (uintptr_t)watch->fd, filter, (unsigned short)flags, 0, 0, watch);
  return kevent(queue, &event, 1, NULL, 0, NULL);
}

static int change(int queue, ac__watch_t *watch, int events) {
  return change_filter(queue, watch, EVFILT_READ, UV_READABLE | UV_DISCONNECT, events) |
         change_filter(queue, watch, EVFILT_WRITE, UV_WRITABLE, events);
}

static void dispatch(ac__poller_t *poller) {
  struct kevent came[EVENTS_AT_ONCE];
  int count = kevent(poller->fd, NULL, 0, came, EVENTS_AT_ONCE, &(struct timespec){0, 0});
  for (int i = 0; i < count; i++) {
    ac__watch_t *watch = came[i].udata;
    tell(poller, watch,
         (came[i].filter == EVFILT_READ ? UV_READABLE : UV_WRITABLE) |
             (came[i].flags & EV_EOF ? UV_DISCONNECT : 0));
  }
}

#endif

static int open_placeholder(void) {
  return socket(AF_UNIX, SOCK_STREAM, 0);
}

/* libuv polls the number, so that has to stay. */
static void replace_descriptor(const ac__poller_t *poller, int (*open_new)(void)) {
  close(poller->fd);
  int made = open_new();
  if (made != poller->fd) {
    dup2(made, poller->fd);
    close(made);
  }
  fcntl(poller->fd, F_SETFD, FD_CLOEXEC);
}

/* A child would share its parent's epoll, and inherits no kqueue, whose number uv_loop_fork could
 * then give to another file. A child that has never run the loop may have closed the number. */
static void let_go_of_queue(ac__fork_hook_t *hook) {
  ac__poller_t *poller = AC__CONTAINER(hook, ac__poller_t, fork_hook);
  if (!poller->has_forked) replace_descriptor(poller, open_placeholder);
  poller->has_forked = true;
}

static void register_again(ac__poller_t *poller) {
  poller->has_forked = false;
  replace_descriptor(poller, open_queue);
  for (size_t fd = 0; fd < poller->places; fd++) {
    ac__watch_t *watch = poller->registered[fd];
    if (!watch) continue;
    uint8_t registered = watch->registered;
    watch->registered = 0;
    change(poller->fd, watch, registered);
    watch->registered = registered;
  }
}

void ac__forget_watch(ac__poller_t *poller, ac__watch_t *watch) {
  if ((size_t)watch->fd < poller->places && poller->registered[watch->fd] == watch) {
    poller->registered[watch->fd] = NULL;
  }
  watch->registered = 0;
}

static bool make_place(ac__poller_t *poller, size_t fd) {
  if (fd < poller->places) return true;
  size_t places = 2 * (fd + 1);
  ac__watch_t **larger = realloc(poller->registered, places * sizeof(ac__watch_t *));
  if (!larger) return false;
  memset(larger + poller->places, 0, (places - poller->places) * sizeof(ac__watch_t *));
  poller->registered = larger;
  poller->places = places;
  return true;
}

static void on_poll(uv_poll_t *poll, int status, int events) {
  (void)status, (void)events;
  dispatch(ac__owner_of(poll));
}

static int set_events(ac__poller_t *poller, ac__watch_t *watch, int events, int registered) {
  if (poller->has_forked) register_again(poller);
  if (registered && !make_place(poller, (size_t)watch->fd)) return UV_ENOMEM;
  if (registered != watch->registered && change(poller->fd, watch, registered) != 0 && events) {
    return uv_translate_sys_error(errno);
  }
  poller->watched += (size_t)(!!events - !!watch->events);
  watch->events = (uint8_t)events;
  ac__forget_watch(poller, watch);
  if (registered) poller->registered[watch->fd] = watch;
  watch->registered = (uint8_t)registered;
  ac__keep_loop_alive(&poller->poll.uv, poller->watched);
  return 0;
}

/* A server waits for a hang-up beside each request. To save two system calls each time, that stays
 * registered until it comes. */
int ac__watch(ac__poller_t *poller, ac__watch_t *watch, int events, ac__ready_cb ready) {
  poller->ready = ready;
  return set_events(poller, watch, events, events | (watch->registered & UV_DISCONNECT));
}

void ac__deregister(ac__poller_t *poller, ac__watch_t *watch) {
  if (watch->registered) set_events(poller, watch, 0, 0);
}

static void tell(ac__poller_t *poller, ac__watch_t *watch, int events) {
  poller->ready(watch, events);
  if (events & UV_DISCONNECT) set_events(poller, watch, watch->events, watch->events);
}

static void on_prepare(uv_prepare_t *prepare) {
  ac__poller_t *poller = ac__owner_of(prepare);
  ac__ring_t *guards = &poller->guards;
  if (poller->has_forked) register_again(poller);
  for (ac__ring_t *link = guards->next; link != guards; link = link->next) {
    ac__guard_t *guard = AC__CONTAINER(link, ac__guard_t, link);
    guard->check(guard);
  }
}

void ac__add_guard(ac__poller_t *poller, ac__guard_t *guard) {
  ac__ring_append(&poller->guards, &guard->link);
}

static int open_poller(void *service) {
  ac__poller_t *poller = service;
  uv_loop_t *uv = ac_loop_uv(poller->service.io.object.loop);
  poller->fd = open_queue();
  if (poller->fd < 0) return uv_translate_sys_error(errno);
  int error = uv_poll_init(uv, &poller->poll.uv, poller->fd);
  if (error) {
    close(poller->fd);
    return error;
  }
  uv_prepare_init(uv, &poller->prepare.uv);
  ac__io_add_handle(service, &poller->poll.handle);
  ac__io_add_handle(service, &poller->prepare.handle);
  ac__ring_init(&poller->guards);
  ac__add_fork_hook(&poller->fork_hook, let_go_of_queue);
  uv_prepare_start(&poller->prepare.uv, on_prepare);
  uv_poll_start(&poller->poll.uv, UV_READABLE, on_poll);
  return 0;
}

static void stop(ac__io_t *io) {
  ac__poller_t *poller = (ac__poller_t *)io;
  ac__io_close_handle(io, &poller->poll.handle);
  ac__io_close_handle(io, &poller->prepare.handle);
  ac__remove_fork_hook(&poller->fork_hook);
  close(poller->fd);
}

static void destroy(ac__io_t *io) {
  free(((ac__poller_t *)io)->registered);
}

int ac__poller_descriptor(const ac__poller_t *poller) {
  return poller->fd;
}

int ac__use_poller(ac_loop_t *loop, ac__poller_t **poller) {
  static const ac__io_type_t type = {.stop = stop, .destroy = destroy};
  return ac__use_service(loop, &type, sizeof **poller, open_poller, poller);
}
