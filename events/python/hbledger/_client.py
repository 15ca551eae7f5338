"""A ledger and its runs. Both may be used from many threads."""

from __future__ import annotations

import asyncio
import dataclasses
import os
import re
import secrets
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, TypeVar, cast

from ._pipe import Answer, Pipe
from ._types import (
    Action,
    ArtifactFields,
    CallFields,
    CheckpointFields,
    Decision,
    Effect,
    EffectFields,
    LedgerError,
    Outcome,
    Phase,
    Refused,
    SideEffect,
    StartFields,
    StrPath,
    Verdict,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

Result = TypeVar("Result", Verdict, Decision)


def _camel_case(fields: Mapping[str, object]) -> dict[str, object]:
    return {re.sub(r"_(\w)", lambda found: found[1].upper(), name): value for name, value in fields.items()}


def _build(kind: type[Result], answer: Answer) -> Result:
    return kind(**{field.name: answer[field.name] for field in dataclasses.fields(kind) if field.name in answer})


class Ledger:
    """A client of the ledger at `server`, or else of the one in the directory `data`.

    The defaults are those of the command, which reads HBLEDGER_SERVER, HBLEDGER_TOKEN and HBLEDGER_DATA. With `sync`,
    what has been recorded survives a power loss too.
    """

    def __init__(
        self,
        *,
        server: str | None = None,
        token: str | None = None,
        data: StrPath | None = None,
        program: StrPath = "hbledger",
        sync: bool = False,
    ) -> None:
        command = [os.fspath(program), "emit"]
        command += ["--server", server] if server else []
        command += ["--data", os.fspath(data)] if data else []
        command += ["--sync"] if sync else []
        self._pipe = Pipe(command, dict(os.environ) | ({"HBLEDGER_TOKEN": token} if token else {}))

    def start(self, name: str | None = None, *, key: str | None = None, **fields: Unpack[StartFields]) -> Run:
        """Begins a run, and says what it may do. Its name must be new, and is made up if there is none."""
        name = name or f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
        answer = self._pipe.ask("start", {"run": name, "key": key, **fields})
        return self.resume(name, workspace=answer["workspace"], home=answer.get("home"))

    def resume(self, name: str, *, workspace: StrPath | None = None, home: StrPath | None = None) -> Run:
        """Continues a run that this or another process has started. Give the folders that it started with."""
        return Run(self._pipe, name, {"workspace": workspace, "home": home})

    def flush(self, *, timeout: float | None = None) -> None:
        """Waits until the ledger has all events so far."""
        self._pipe.ask("flush", {"timeout": timeout})

    def close(self) -> bool:
        """Returns whether the ledger has all events. Otherwise they stay in the spool, for the next Ledger."""
        return self._pipe.close()

    def __enter__(self) -> Ledger:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Run:
    """One run. As a context manager it finishes as Completed, as Failed after an exception, or as Aborted after Ctrl-C.

    A method that records returns once the event is safe on disk. Given a `key`, it records nothing if the same was
    recorded under that key before, so a program can repeat a step after a crash of its own.
    """

    def __init__(self, pipe: Pipe, name: str, place: Mapping[str, object]) -> None:
        self.name = name
        self._pipe, self._place, self._finished = pipe, place, False

    def _ask(self, op: str, fields: Mapping[str, object]) -> Answer:
        return self._pipe.ask(op, {"run": self.name, **_camel_case(fields)})

    def effect(
        self, type: SideEffect, target: StrPath | None = None, *, key: str | None = None, **fields: Unpack[EffectFields]
    ) -> None:
        """Records one side effect."""
        self._ask("effect", {"type": type, "target": target, "key": key, **fields})

    def command(
        self, command: str, *, outcome: Outcome | None = None, key: str | None = None, **fields: Unpack[CallFields]
    ) -> list[Effect]:
        """Records a shell command that has run, and returns all that its text says that it does, masked."""
        answer = self._ask("command", {"command": command, "outcome": outcome, "key": key, **self._place, **fields})
        return cast("list[Effect]", answer["effects"])

    def check(
        self, command: str | None = None, *, timeout: float | None = None, **fields: Unpack[CallFields]
    ) -> Verdict:
        """Asks what policy says of a command or of `effects`, and records nothing."""
        return _build(Verdict, self._ask("check", {"command": command, "timeout": timeout, **self._place, **fields}))

    def guard(self, command: str | None = None, *, timeout: float | None = None, **fields: Unpack[CallFields]) -> Guard:
        """Returns a context manager, for `with` or `async with`, whose block runs a command or has `effects`.

        It waits for an approver if the call needs one, and raises Refused unless the call may run. It records the call
        as succeeded, as failed after an exception, or as blocked.
        """
        return Guard(self._pipe, {"run": self.name, "command": command, "timeout": timeout, **self._place, **fields})

    def checkpoint(
        self,
        name: str,
        reason: str,
        *,
        timeout: float | None = None,
        key: str | None = None,
        **fields: Unpack[CheckpointFields],
    ) -> Decision:
        """Asks for approval, and waits for the decision. A name serves once in a run."""
        request = {"name": name, "reason": reason, "timeout": timeout, "key": key, **fields}
        return _build(Decision, self._ask("checkpoint", request))

    def wait(self, name: str, *, after: Decision | None = None, timeout: float | None = None) -> Decision:
        """Waits for the decision on a checkpoint, or for the one that replaces `after`."""
        position = None if after is None else after.position
        return _build(Decision, self._ask("wait", {"name": name, "after": position, "timeout": timeout}))

    def decide(self, name: str, action: Action, *, by: str | None = None, comment: str | None = None) -> None:
        """Records a decision that the runtime got by its own means, such as a prompt."""
        self._ask("decide", {"name": name, "action": action, "by": by, "comment": comment})

    def artifact(self, name: str, hash: str, *, key: str | None = None, **fields: Unpack[ArtifactFields]) -> None:
        """Records something that the run made. The hash is "sha256:" and hex digits."""
        self._ask("artifact", {"name": name, "hash": hash, "key": key, **fields})

    def condition(
        self, type: str, *, message: str | None = None, stage: str | None = None, key: str | None = None
    ) -> None:
        """Reports a condition, such as EvalFailed."""
        self._ask("condition", {"type": type, "message": message, "stage": stage, "key": key})

    def finish(self, phase: Phase = "Completed", *, key: str | None = None) -> None:
        """Ends the run."""
        self._ask("finish", {"phase": phase, "key": key})
        self._finished = True

    def __enter__(self) -> Run:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if self._finished:
            return
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self.finish()
        else:
            with suppress(LedgerError):  # the program's own error says more
                self.finish("Failed" if isinstance(error, (Exception, SystemExit)) else "Aborted")


class Guard:
    """See Run.guard. Set `outcome` within the block if the call failed without an exception."""

    def __init__(self, pipe: Pipe, call: Mapping[str, object]) -> None:
        self.outcome: Literal["succeeded", "failed", "unknown"] = "succeeded"
        self._pipe, self._call = pipe, call

    def _accept(self, answer: Answer) -> Guard:
        self.verdict = _build(Verdict, answer)
        if not self.verdict:
            raise Refused(self.verdict)
        return self

    def _record(self, call: str, outcome: Outcome) -> Future[Answer]:
        return self._pipe.send("outcome", {"run": self._call["run"], "call": call, "outcome": outcome}).answer

    def _end(self, error: BaseException | None) -> Future[Answer]:
        if error is None:
            return self._record(self.verdict.call, self.outcome)
        return self._record(self.verdict.call, "failed" if isinstance(error, Exception) else "unknown")

    def __enter__(self) -> Guard:
        return self._accept(self._pipe.ask("authorize", self._call))

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._end(error).result()

    async def __aenter__(self) -> Guard:
        request = self._pipe.send("authorize", self._call)
        try:
            answer = await asyncio.wrap_future(request.answer)
        except asyncio.CancelledError:
            self._pipe.cancel(request)
            with suppress(LedgerError):
                if (late := await asyncio.wrap_future(request.answer))["allowed"]:
                    self._record(late["call"], "blocked")
            raise
        return self._accept(answer)

    async def __aexit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        await asyncio.wrap_future(self._end(error))
