"""The process `hbledger emit`. If it dies, another is started and gets the requests that have no answers."""

from __future__ import annotations

import json
import os
import secrets
import subprocess
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from datetime import datetime
from typing import Any
from weakref import WeakSet

from ._types import LedgerError

Answer = dict[str, Any]

MAX_RESTARTS = 10  # in a row, with no answer between them
COULD_NOT_RUN = 2  # the exit status
WAITING_OPS = ("check", "authorize", "checkpoint", "wait", "flush")


class Request:
    def __init__(self, number: int, op: str, line: bytes) -> None:
        self.number, self.op, self.line = number, op, line
        self.cancelled = False
        self.answer: Future[Answer] = Future()
        self.answer.set_running_or_notify_cancel()  # so that only `emit` ends it


def _encode(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


class Pipe:
    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self._command, self._environment = command, environment
        self._prefix, self._owner = secrets.token_hex(8), os.getpid()
        self._pending: dict[int, Request] = {}
        self._ended: Future[bool] = Future()
        self._restarts = 0
        self._lock = threading.RLock()  # held to write and to replace the process, never to read
        self._count = 0
        self._closing = False
        self._failure = LedgerError("cancelled", "the ledger is closed")
        with self._lock:  # or the reader of a process that ends at once would find none
            self._process = self._start()
        _pipes.add(self)

    def release_after_fork(self) -> None:
        """For a forked process, whose copies of the pipes would keep `emit` from seeing the end of its input."""
        with open(os.devnull, "r+b") as null:
            for pipe in (self._process.stdin, self._process.stdout):
                if pipe and not pipe.closed:
                    os.dup2(null.fileno(), pipe.fileno(), inheritable=False)

    def _start(self) -> subprocess.Popen[bytes]:
        try:
            # In a session of its own it outlives Ctrl-C, and records how the run ends.
            process = subprocess.Popen(
                self._command,
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            message = f"cannot start {self._command[0]}: {error.strerror}; put it on PATH, or give `program`"
            raise LedgerError("failed", message) from error
        threading.Thread(target=self._read, args=(process,), name="hbledger", daemon=True).start()
        return process

    def send(self, op: str, fields: Mapping[str, object]) -> Request:
        if os.getpid() != self._owner:
            raise LedgerError("failed", "a forked process needs a Ledger of its own")
        if reserved := fields.keys() & {"id", "op"}:
            raise LedgerError("invalid", f"there is no field {min(reserved)}; a tool call's id goes in call")
        with self._lock:
            if self._closing or self._ended.done():
                raise LedgerError(self._failure.code, self._failure.message)
            self._count += 1
            head = {"id": self._count, "op": op, "key": f"{self._prefix}.{self._count}"}
            given = {name: value for name, value in fields.items() if value is not None}
            line = json.dumps(head | given, default=_encode, allow_nan=False)
            request = self._pending[self._count] = Request(self._count, op, f"{line}\n".encode())
            self._write(request.line)
        return request

    def ask(self, op: str, fields: Mapping[str, object]) -> Answer:
        request = self.send(op, fields)
        try:
            return request.answer.result()
        finally:
            self.cancel(request)  # after a KeyboardInterrupt

    def cancel(self, request: Request) -> None:
        """Has a request that waits answered at once."""
        if request.op in WAITING_OPS and not request.answer.done():
            request.cancelled = True
            with suppress(LedgerError):
                self.send("cancel", {"request": request.number})

    def _write(self, line: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # the process has died, which its reader sees to
            self._process.stdin.write(line)
            self._process.stdin.flush()

    def _end_input(self) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()

    def _read(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout
        answered = False
        with process.stdout as lines:
            for line in lines:
                answered = self._take(line) or answered
        status = process.wait()
        with self._lock:
            self._end_input()
            try:
                self._restart_or_end(status, answered)
            except LedgerError as error:
                self._failure = error
                while self._pending:
                    self._pending.popitem()[1].answer.set_exception(error)
                self._ended.set_result(False)

    def _take(self, line: bytes) -> bool:
        """Returns whether a line is an answer. It may be cut off, or be what a wrapper script prints."""
        try:
            answer = json.loads(line)
            request = self._pending.pop(answer["id"])
        except (ValueError, LookupError, TypeError):
            return False
        self._restarts = 0
        if answer["ok"]:
            request.answer.set_result(answer)
        else:
            request.answer.set_exception(LedgerError(answer["error"]["code"], answer["error"]["message"]))
        return True

    def _restart_or_end(self, status: int, answered: bool) -> None:
        """Starts the next process, which also delivers what the last one left in its spool."""
        if self._closing and status >= 0 and not self._pending:
            self._ended.set_result(status != COULD_NOT_RUN)
            return
        self._restarts += 1
        if (status == COULD_NOT_RUN and not answered) or self._restarts > MAX_RESTARTS:
            raise LedgerError("failed", f"`hbledger emit` ended with the status {status}; standard error says why")
        unanswered = list(self._pending.values())
        self._process = self._start()
        for request in unanswered:
            if not request.cancelled:
                self._write(request.line)
            elif self._pending.pop(request.number):
                request.answer.set_exception(LedgerError("cancelled", "the request was cancelled"))
        if self._closing:
            self._end_input()

    def close(self) -> bool:
        if os.getpid() != self._owner:
            return False
        with self._lock:
            for request in list(self._pending.values()):
                self.cancel(request)
            self._closing = True
            self._end_input()
        return self._ended.result()


_pipes: WeakSet[Pipe] = WeakSet()


def _after_fork() -> None:
    for pipe in _pipes:
        pipe.release_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
