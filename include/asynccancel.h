/**
 * @file
 * asynccancel: cancellation and timeouts for libuv programs. This includes every header but the
 * optional coroutine.h, sim.h and tls.h. Read asynccancel/base.h first.
 */
#ifndef ASYNCCANCEL_H
#define ASYNCCANCEL_H

#include "asynccancel/base.h"
#include "asynccancel/chain.h"
#include "asynccancel/context.h"
#include "asynccancel/deadline.h"
#include "asynccancel/debug.h"
#include "asynccancel/gather.h"
#include "asynccancel/group.h"
#include "asynccancel/io.h"
#include "asynccancel/loop.h"
#include "asynccancel/net.h"
#include "asynccancel/observe.h"
#include "asynccancel/portal.h"
#include "asynccancel/process.h"
#include "asynccancel/promise.h"
#include "asynccancel/result.h"
#include "asynccancel/serve.h"
#include "asynccancel/shutdown.h"
#include "asynccancel/stream.h"
#include "asynccancel/sync.h"
#include "asynccancel/task.h"
#include "asynccancel/token.h"
#include "asynccancel/transport.h"
#include "asynccancel/work.h"

#endif
