"""The installed package, against the program that HBLEDGER names."""

import asyncio
import json
import multiprocessing
import os
import signal
import subprocess
import tempfile
import time
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from pathlib import Path

from hbledger import Ledger, LedgerError, Refused

PROGRAM = os.environ["HBLEDGER"]
NO_PAYMENTS = {
    "apiVersion": "huoban.dev/v1alpha1",
    "kind": "Policy",
    "metadata": {"name": "own"},
    "spec": {"rules": [{"effect": "deny", "when": {"sideEffects": ["spendMoney"]}}]},
}


class ClientTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.data = Path(folder.name, "data")
        self.ledger = Ledger(data=self.data, program=PROGRAM)
        self.addCleanup(self.ledger.close)

    def hbledger(self, *args):
        return json.loads(subprocess.check_output([PROGRAM, *args, "--data", self.data, "-o", "json"]))

    def status(self, run):
        self.ledger.flush()
        return self.hbledger("show", run.name)["status"]

    def decide(self, *args):
        deadline = time.monotonic() + 60
        while not (waiting := self.hbledger("checkpoints")["items"]):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)
        self.hbledger("decide", waiting[0]["run"], waiting[0]["name"], *args)

    def test_a_guard_records_how_its_block_ends(self):
        with (
            self.assertRaises(KeyboardInterrupt),
            self.ledger.start(objects=[NO_PAYMENTS], workspace=Path("/w")) as run,
        ):
            self.assertFalse(run.check(effects=[{"type": "spendMoney"}]))
            with self.assertRaisesRegex(Refused, "policy denies it"), run.guard(effects=[{"type": "spendMoney"}]):
                self.fail("it ran")
            with run.guard("true"):
                pass
            with run.guard("false") as guard:
                guard.outcome = "failed"
            with self.assertRaises(OSError), run.guard("nonsense"):
                raise OSError
            with run.guard("sleep 9"):
                raise KeyboardInterrupt
        status = self.status(run)
        self.assertEqual(status["phase"], "Aborted")
        self.assertEqual(
            [e["outcome"] for e in status["observedSideEffects"]], ["succeeded", "failed", "failed", "unknown"]
        )
        self.assertEqual([e["type"] for e in status["blockedSideEffects"]], ["spendMoney"])

    def test_threads_go_on_while_one_waits_and_emit_is_killed(self):
        with self.ledger.start(declared=["readFile"]) as run, ThreadPoolExecutor() as pool:
            later = datetime.now(timezone.utc) + timedelta(hours=1)
            waiting = pool.submit(run.checkpoint, "c", "why", side_effects=["readFile"], max_uses=1, expires_at=later)
            reads = [pool.submit(run.effect, "readFile", Path(f"{n}\udcff")) for n in range(500)]
            reads[100].result()
            os.kill(self.ledger._pipe._process.pid, signal.SIGKILL)
            for read in reads:
                read.result()
            self.decide("requestChanges", "--comment", "Not so")
            decision = waiting.result()
            self.assertEqual((bool(decision), decision.state, decision.comment), (False, "changesRequested", "Not so"))
            self.assertEqual(run.wait("c", after=decision, timeout=0.01).state, "pending")
            run.artifact("report", "sha256:" + "0" * 64, content_ref={"path": "r"})
            run.condition("Slow")
        status = self.status(run)
        self.assertEqual((status["phase"], status["records"], status["findings"]), ("Completed", 506, []))

    def test_an_async_guard_leaves_the_loop_free_and_can_be_cancelled(self):
        run, ran = self.ledger.start(declared=["publishRemote"]), []

        async def publish(target):
            async with run.guard(effects=[{"type": "publishRemote", "target": target}]):
                ran.append(target)

        async def main():
            await asyncio.gather(publish("a"), asyncio.to_thread(self.decide, "approve"))
            with self.assertRaises(asyncio.TimeoutError):
                await asyncio.wait_for(publish("b"), 0.05)

        asyncio.run(main())
        self.assertEqual((ran, self.status(run)["findings"]), (["a"], []))

    def test_a_forked_worker_does_not_hold_up_the_end(self):
        self.ledger.start().finish()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of a fork beside threads
            with multiprocessing.get_context("fork").Pool(1):
                self.assertTrue(self.ledger.close())

    def test_errors_name_their_cause(self):
        run = self.ledger.start()
        with self.assertRaisesRegex(LedgerError, 'did you mean "readFile"') as raised:
            run.effect("readfile")
        self.assertEqual(raised.exception.code, "invalid")
        with self.assertRaisesRegex(LedgerError, "goes in call"):
            run.effect("readFile", id="toolu_1")
        with self.assertRaisesRegex(LedgerError, "status 0"), Ledger(program="echo") as chatty:
            chatty.start()
        with self.assertRaisesRegex(LedgerError, "put it on PATH"):
            Ledger(program=self.data / "absent")
        with self.assertRaisesRegex(LedgerError, "status 2"), Ledger(program=PROGRAM, server="nonsense") as broken:
            broken.start()
        self.assertTrue(self.ledger.close())
        with self.assertRaisesRegex(LedgerError, "closed"):
            run.finish()
