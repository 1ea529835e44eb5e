/**
 * @file
 * Includes every header except the optional coroutine.h, sim.h and tls.h.
 *
 * @mainpage
 *
 * asynccancel gives libuv programs asyncio's cancellation and timeouts. Include `<asynccancel.h>`.
 * The headers are in three tiers, and most programs need only the first and a few topics.
 *
 * ## The core
 *
 * | Header | What it has |
 * | --- | --- |
 * | base.h | The conventions for ownership, errors and threads. Read it first. |
 * | loop.h | Putting the library on a uv loop |
 * | result.h | How a task ended, and its value |
 * | task.h | Starting, cancelling and inspecting tasks |
 * | chain.h | Steps and cleanups |
 * | deadline.h | ac_wait_for() and sleeping |
 * | gather.h | Several tasks at once |
 * | group.h | A set of tasks that grows |
 * | token.h | Cancel tokens |
 * | coroutine.h | Tasks that read from top to bottom |
 *
 * ## Topics
 *
 * | Header | What it has |
 * | --- | --- |
 * | io.h | Releasing and closing any I/O object |
 * | stream.h | Reading and writing |
 * | net.h | Name lookups, TCP, Unix sockets and UDP |
 * | tls.h | TLS streams |
 * | serve.h | Servers |
 * | shutdown.h | Stopping in stages |
 * | sync.h | Futures, events, conditions, semaphores and channels |
 * | file.h | Files |
 * | process.h | Child processes |
 * | signal.h | Signals |
 * | poll.h | Descriptors that another library uses |
 * | work.h | Jobs on other threads |
 * | portal.h | Other loops and threads |
 * | context.h | Values that every step of a task can read |
 * | memory.h | The loop's memory pool |
 * | report.h | Problems that no result can carry |
 * | observe.h | Counters and timelines |
 * | debug.h | Task dumps, test clocks and the cancel sweep |
 * | sim.h | The simulator |
 * | asynccancel.hpp | C++20 coroutines |
 *
 * ## For the authors of adapters
 *
 * | Header | What it has |
 * | --- | --- |
 * | promise.h | Turning a callback interface into a task |
 * | adapter.h | Tools for queues, locks and resources |
 * | transport.h | New kinds of stream |
 */
#ifndef ASYNCCANCEL_H
#define ASYNCCANCEL_H

/* The core. */
#include "asynccancel/base.h"
#include "asynccancel/chain.h"
#include "asynccancel/deadline.h"
#include "asynccancel/gather.h"
#include "asynccancel/group.h"
#include "asynccancel/loop.h"
#include "asynccancel/result.h"
#include "asynccancel/task.h"
#include "asynccancel/token.h"

/* Topics. */
#include "asynccancel/context.h"
#include "asynccancel/debug.h"
#include "asynccancel/file.h"
#include "asynccancel/io.h"
#include "asynccancel/memory.h"
#include "asynccancel/net.h"
#include "asynccancel/observe.h"
#include "asynccancel/poll.h"
#include "asynccancel/portal.h"
#include "asynccancel/process.h"
#include "asynccancel/report.h"
#include "asynccancel/serve.h"
#include "asynccancel/shutdown.h"
#include "asynccancel/signal.h"
#include "asynccancel/stream.h"
#include "asynccancel/sync.h"
#include "asynccancel/work.h"

/* For the authors of adapters. */
#include "asynccancel/adapter.h"
#include "asynccancel/promise.h"
#include "asynccancel/transport.h"

#endif
