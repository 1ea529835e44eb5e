const assert = require("node:assert");
const { once } = require("node:events");
const { test } = require("node:test");
const { Worker } = require("node:worker_threads");

const path = require.resolve("./addon.node");

test("a Worker is terminated in the middle of its tasks, and unloads the addon", async () => {
  const code = `const { sleep } = require(${JSON.stringify(path)});
    sleep(1e9, new AbortController().signal);
    sleep(1).then(() => require("node:worker_threads").parentPort.postMessage("busy"));`;
  for (let i = 0; i < 10; i++) {
    const worker = new Worker(code, { eval: true });
    await once(worker, "message");
    assert.strictEqual(await worker.terminate(), 1);
  }
});

test("a task is a Promise, and an AbortSignal cancels it", async () => {
  const { sleep } = require(path);
  assert.strictEqual(await sleep(1), "ok");
  await assert.rejects(sleep(1e9, AbortSignal.timeout(1)), /cancelled/);
  await assert.rejects(sleep(1e9, AbortSignal.abort()), /cancelled/);
  assert.throws(() => sleep("soon"), /not a number/);
});
