"""compare.py INTERPRET COUNT: random programs must end alike here and on CPython's asyncio.

Each marked task must end at the same virtual instant with the same outcome. A program that meets
one of the differences in docs/asyncio.md is set aside; only its run on asyncio decides that.
"""
import asyncio
import collections
import contextlib
import itertools
import random
import selectors
import subprocess
import sys

SKIPPED = 77
SECOND_CANCEL = "a cancel followed a swallowed one"
ARITY = {"t": 2, "c": 2, "a": 2, "f": 2, "o": 2, "w": 1, "k": 1, "m": 1}


def generate(rng, marks, depth):
    """(kind, number, children). Times are large and random, so that they do not tie."""
    if depth == 0 or rng.random() < 0.2:
        sleep = ("s", rng.randrange(1, 10**6), [])
        return ("t", 0, [sleep, ("e", next(marks), [])]) if rng.random() < 0.2 else sleep
    kind = rng.choice("ttcafowwwkgrGmm")
    children = [generate(rng, marks, depth - 1) for _ in range(ARITY.get(kind, rng.randint(1, 3)))]
    return kind, next(marks) if kind == "m" else rng.randrange(1, 2 * 10**6), children


def spell(node):
    kind, number, children = node
    return " ".join([f"{kind} {number} {len(children)}", *map(spell, children)])


class VirtualLoop(asyncio.SelectorEventLoop):
    """Its seconds stand for milliseconds."""

    def __init__(self):
        loop, self.now = self, 0

        class Jumping(selectors.SelectSelector):
            def select(self, timeout=None):
                loop.now += round(timeout)
                return []

        super().__init__(Jumping())
        self.set_exception_handler(lambda *_: None)

    def time(self):
        return self.now


class Failure(Exception):
    pass


def describe(error):
    words = {type(None): "ok", asyncio.CancelledError: "cancelled", TimeoutError: "timed out"}
    return words.get(type(error)) or f"error {error}"


class Run:
    def __init__(self):
        self.marks, self.differences = [], set()
        self.swallowed = 0

    def differs(self, condition, name):
        if condition:
            self.differences.add(name)

    @contextlib.contextmanager
    def watching(self, tasks):
        try:
            yield
        except asyncio.CancelledError:
            self.differs(not any(task.cancelled() for task in tasks), "a cancel dropped results")
            raise

    async def node(self, node):
        kind, number, children = node
        await getattr(self, f"run_{kind}")(number, *children)

    async def run_s(self, ms):
        await asyncio.sleep(ms)

    async def run_e(self, code):
        raise Failure(code)

    async def run_m(self, mark, child):
        error = None
        try:
            await self.node(child)
        except BaseException as raised:
            error = raised
            raise
        finally:
            self.marks.append(f"{mark} {describe(error)} at {asyncio.get_running_loop().time()}")

    async def run_t(self, _, first, second):
        await self.node(first)
        await self.node(second)

    async def run_c(self, _, body, handler):
        requests = asyncio.current_task().cancelling()
        try:
            return await self.node(body)
        except (Failure, TimeoutError):
            self.differs(asyncio.current_task().cancelling() > requests, "an error hid a cancel")
        await self.node(handler)

    async def run_a(self, _, body, handler):
        try:
            return await self.node(body)
        except asyncio.CancelledError:
            self.swallowed += 1
        await self.node(handler)

    async def cleanup(self, node, earlier):
        task = asyncio.current_task()
        requests = task.cancelling()
        try:
            await self.node(node)
        except BaseException:
            self.differs(isinstance(earlier, Exception), "an error in finally hid another")
            raise
        finally:
            self.differs(task.cancelling() > requests, "a cancel met a finally")

    async def run_f(self, _, body, cleanup):
        try:
            await self.node(body)
        except BaseException as error:
            await self.cleanup(cleanup, error)
            raise
        await self.cleanup(cleanup, None)

    async def run_o(self, _, body, cleanup):
        try:
            await self.node(body)
        except asyncio.CancelledError as error:
            await self.cleanup(cleanup, error)
            raise

    async def run_w(self, ms, child):
        await asyncio.wait_for(self.node(child), ms)

    async def run_k(self, ms, child):
        task = asyncio.create_task(self.node(child))
        asyncio.get_running_loop().call_later(ms, task.cancel)
        await task

    async def run_g(self, _, *children):
        tasks = [asyncio.create_task(self.node(child)) for child in children]
        try:
            with self.watching(tasks):
                await asyncio.gather(*tasks)
        finally:
            self.differs(not all(task.done() for task in tasks), "gather left a child running")

    async def run_r(self, _, *children):
        tasks = [asyncio.create_task(self.node(child)) for child in children]
        with self.watching(tasks):
            await asyncio.gather(*tasks, return_exceptions=True)

    async def run_G(self, _, *children):
        tasks, swallowed, ended_well = [], self.swallowed, False
        try:
            with self.watching(tasks):
                async with asyncio.TaskGroup() as group:
                    tasks += [group.create_task(self.node(child)) for child in children]
            ended_well = True
        except ExceptionGroup as errors:
            self.differs(asyncio.current_task().cancelling(), "an error hid a cancel")
            raise errors.exceptions[0] from None
        finally:  # a TaskGroup cancels its children only once
            self.differs(self.swallowed > swallowed and not ended_well, SECOND_CANCEL)


def on_asyncio(program):
    run = Run()

    class Task(asyncio.Task):
        def cancel(self, msg=None):
            again = run.swallowed and self.cancelling() and not self.done()
            run.differs(again, SECOND_CANCEL)
            return super().cancel(msg)

    async def main():
        try:
            await asyncio.create_task(run.node(program))
        except (Failure, TimeoutError, asyncio.CancelledError):
            pass
        return sorted(run.marks)

    loop = VirtualLoop()
    loop.set_task_factory(lambda loop, coroutine, **options: Task(coroutine, loop=loop))
    marks = loop.run_until_complete(main())
    differences = set(run.differences)
    while pending := asyncio.all_tasks(loop):
        loop.run_until_complete(asyncio.wait(pending))
    loop.close()
    return marks, differences


def main():
    if sys.version_info < (3, 13):
        print("Skipped: it needs CPython 3.13 or later, or micromamba to install one.")
        return SKIPPED
    count = int(sys.argv[2])
    programs = [("m", 0, [generate(random.Random(seed), itertools.count(1), 1 + seed % 5)])
                for seed in range(count)]
    lines = subprocess.run([sys.argv[1]], input="".join(spell(p) + "\n" for p in programs),
                           capture_output=True, text=True, check=True).stdout.splitlines()
    tally = collections.Counter()
    for seed, (program, line) in enumerate(zip(programs, lines, strict=True)):
        theirs, differences = on_asyncio(program)
        ours = sorted(line.split(";")[:-1])
        verdict = min(differences) if differences else "alike" if ours == theirs else "UNLIKE"
        tally[verdict] += 1
        if verdict == "UNLIKE":
            print(f"seed {seed}: {spell(program)}\n  asyncio: {theirs}\n  ours:    {ours}")
    print(f"CPython {sys.version.split()[0]}:", dict(tally.most_common()))
    return int(tally["UNLIKE"] > 0 or tally["alike"] < count * 0.9)


if __name__ == "__main__":
    sys.exit(main())
