/* As much of kqueue as the poller uses, on epoll, so that Linux can run that code. */
#ifndef TESTS_KQUEUE_H
#define TESTS_KQUEUE_H

#include <errno.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <time.h>

enum {
  EVFILT_READ = -1,
  EVFILT_WRITE = -2,
  EV_ADD = 1,
  EV_DELETE = 2,
  EV_CLEAR = 0x20,
  EV_EOF = 0x8000
};

struct kevent {
  uintptr_t ident;
  short filter;
  unsigned short flags;
  void *udata;
};

#define EV_SET(event, fd, which, how, fflags, data, user) \
  (*(event) = (struct kevent){fd, which, (unsigned short)(how), user})

/* A descriptor is in one queue at most. */
static struct {
  uint32_t filters;
  void *udata;
} kqueue_entries[1 << 20];

static inline int kqueue(void) {
  return epoll_create1(0);
}

static inline int kqueue_change(int queue, const struct kevent *change) {
  int fd = (int)change->ident;
  uint32_t bits = change->filter == EVFILT_READ ? EPOLLIN | EPOLLRDHUP : EPOLLOUT;
  uint32_t *filters = &kqueue_entries[fd].filters;
  if (epoll_ctl(queue, EPOLL_CTL_DEL, fd, NULL) != 0)
    *filters = 0; /* it was closed, or the queue is new */
  if (change->flags & EV_DELETE && !(*filters & bits)) return errno = ENOENT, -1;
  *filters = change->flags & EV_DELETE ? *filters & ~bits : *filters | bits;
  kqueue_entries[fd].udata = change->udata;
  /* The poller sets EV_CLEAR on just the read filter, and epoll has one such flag for both. */
  struct epoll_event event = {*filters | (*filters & EPOLLOUT ? 0 : EPOLLET), {.fd = fd}};
  return *filters ? epoll_ctl(queue, EPOLL_CTL_ADD, fd, &event) : 0;
}

static inline int kevent(int queue, const struct kevent *change, int changes, struct kevent *came,
                         int most, const struct timespec *timeout) {
  struct epoll_event events[64];
  int count = 0;
  (void)timeout;
  if (changes) return kqueue_change(queue, change);
  for (int i = 0, ready = epoll_wait(queue, events, most / 2 < 64 ? most / 2 : 64, 0); i < ready;
       i++) {
    int fd = events[i].data.fd;
    uint32_t bits = events[i].events & (EPOLLERR | EPOLLHUP) ? UINT32_MAX : events[i].events;
    uint32_t asked = bits & kqueue_entries[fd].filters;
    void *udata = kqueue_entries[fd].udata;
    if (asked & EPOLLIN)
      EV_SET(&came[count++], (uintptr_t)fd, EVFILT_READ, bits & EPOLLRDHUP ? EV_EOF : 0, 0, 0,
             udata);
    if (asked & EPOLLOUT)
      EV_SET(&came[count++], (uintptr_t)fd, EVFILT_WRITE, bits & EPOLLHUP ? EV_EOF : 0, 0, 0,
             udata);
  }
  return count;
}

#endif
