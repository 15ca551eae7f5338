import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { Ledger } from "hbledger";
import { program, rig } from "./rig.js";

const options = { timeout: 120_000 };

test("a guard records how its call ends, and a run that is left is Failed", options, async (t) => {
  const { ledger, status } = rig(t);
  await assert.rejects(async () => {
    await using run = await ledger.start({ name: "r", declared: ["executeCommand"] });
    assert.equal((await run.check({ command: "git push" })).policy, "requireApproval");
    assert.equal(await run.guard({ command: "true" }, () => 7), 7);
    await run.guard({ command: "false" }, () => Promise.reject(new Error("exit 1")));
  }, /exit 1/);
  const { phase, observedSideEffects } = await status({ name: "r" });
  assert.deepEqual([phase, ...observedSideEffects.map((e) => e.outcome)], ["Failed", "succeeded", "failed"]);
});

test("other calls go on while one waits, and a signal ends a wait", options, async (t) => {
  const { ledger, hbledger, nextCheckpoint, status } = rig(t);
  const run = await ledger.start({ declared: ["readFile"] });
  const decided = run.checkpoint({ name: "c", reason: "why", maxUses: 1, expiresAt: new Date(Date.now() + 3_600_000) });
  await run.effect({ type: "readFile", target: "odd\udcff" });
  await run.artifact({ name: "report", hash: `sha256:${"0".repeat(64)}` });
  await run.condition({ type: "Slow" });
  await hbledger("decide", run.name, (await nextCheckpoint()).name, "reject", "--comment", "No");
  const after = await decided;
  assert.deepEqual([after.approved, after.state, after.comment], [false, "rejected", "No"]);
  await assert.rejects(run.wait("c", { after, signal: AbortSignal.timeout(10) }), { name: "TimeoutError" });
  assert.deepEqual((await status(run)).findings, []);
  const left = assert.rejects(run.wait("c", { after }), { code: "cancelled" });
  assert.equal(await ledger.close(), true);
  await left;
});

test("errors name their cause", options, async (t) => {
  const { ledger, folder } = rig(t);
  // @ts-expect-error: the type checker knows it too
  await assert.rejects(ledger.start({ declared: ["readfile"] }), { code: "invalid", message: /did you mean "readFile"/ });
  // @ts-expect-error: the type checker knows it too
  await assert.rejects(ledger.resume("r").effect({ type: "readFile", id: "toolu_1" }), {
    code: "invalid",
    message: /goes in call/,
  });
  await assert.rejects(new Ledger({ program: "echo" }).start(), /status 0/);
  await assert.rejects(new Ledger({ program: join(folder, "absent") }).start(), /put it on PATH/);
  await assert.rejects(new Ledger({ program, server: "nonsense" }).start(), /status 2/);
});

test("a program that does not close its ledger ends, and loses nothing", options, async (t) => {
  const { ledger, folder, hbledger } = rig(t);
  await ledger.flush();
  const script = `const { Ledger } = await import("hbledger");
    const run = await new Ledger(${JSON.stringify({ program, data: join(folder, "data") })}).start({ name: "r" });
    run.finish();
    process.exit();`;
  execFileSync(process.execPath, ["--input-type=module", "-e", script]); // which also waits for `emit`, through standard error
  assert.equal((await hbledger("show", "r")).status.phase, "Completed");
});
