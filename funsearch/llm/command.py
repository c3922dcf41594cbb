"""A shell command as the model: it reads a prompt and writes a reply."""

import asyncio
import os
import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path
from typing import IO, Self

from funsearch.core import CandidateFailure, FunsearchError, Notify, Reply, Status, UsageError
from funsearch.llm.endpoint import Credentials
from funsearch.llm.protocol import MAX_REPLY_BYTES, OnTokens, Query, estimated_tokens
from funsearch.llm.servers import supervised

_WORD = re.compile(r"""(>\s*)?((?:[^\s'"\\;&|<>()]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+)""")  # as a shell splits
_CANNOT_START = (126, 127)  # the shell's statuses
_PAUSES = (0.2, 1.0)  # before a command that failed is run again for the same prompt
_MOST_FAILURES = 3  # samples in a row, beyond those that were under way together
_POLL_SECONDS = 0.05


class _Failure(Exception):
    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status  # None if we ended the command


class CommandModel:
    """A `Model`. The command is the user's own, so it runs outside the sandbox, with their environment."""

    def __init__(self, command: str, timeout: float, notify: Notify, on_tokens: OnTokens) -> None:
        try:
            words = shlex.split(command, comments=True)
        except ValueError as error:
            raise UsageError(f"--command is not a shell command: {str(error).lower()}") from None
        program = next((word for word in words if not re.match(r"\w+=", word)), "")
        if not program or "\0" in command:
            raise UsageError("--command needs a program that reads a prompt and writes a reply")
        self._credentials = Credentials()
        self.name = f"command:{self._credentials.quote(Path(program).name)}"
        self.command = self._credentials.scrub(command)  # fit to store
        self.context: int | None = None
        self._script = _with_full_paths(command)
        self._timeout, self._notify, self._on_tokens = timeout, notify, on_tokens
        self._has_answered = self._has_warned = False
        self._failures, self._failed_at = 0, 0.0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        pass

    async def complete(self, query: Query) -> Reply:
        first_started, pauses = time.monotonic(), list(_PAUSES)
        while True:
            started = time.monotonic()
            try:
                text = await self._run(query)
                break
            except _Failure as failure:
                if failure.status is None or failure.status in _CANNOT_START or not pauses:
                    raise self._given_up(failure, first_started) from None
            except OSError as error:
                raise FunsearchError(f"cannot run --command: {error.strerror}") from None
            await asyncio.sleep(pauses.pop(0))
        self._has_answered, self._failures = True, 0
        return Reply(
            self._credentials.scrub(text),
            prompt_tokens=estimated_tokens(len(query.text)),
            completion_tokens=estimated_tokens(len(text)),
            seconds=time.monotonic() - started,
        )

    def _given_up(self, failure: _Failure, started: float) -> Exception:
        """The end of this sample, or of the run if the command seems unable to answer any."""
        if started >= self._failed_at:
            self._failures, self._failed_at = self._failures + 1, time.monotonic()
        is_broken = failure.status in _CANNOT_START or (failure.status is not None and not self._has_answered)
        if is_broken or self._failures >= _MOST_FAILURES:
            return FunsearchError(str(failure))
        if not self._has_warned:
            self._has_warned = True
            self._notify(f"A sample failed: {failure}")
        return CandidateFailure(Status.UNPARSED, str(failure))

    async def _run(self, query: Query) -> str:
        with (
            tempfile.TemporaryDirectory(prefix="funsearch-", ignore_cleanup_errors=True) as folder,
            tempfile.TemporaryFile("a+b") as output,
            tempfile.TemporaryFile("a+b") as log,
        ):
            prompt, scratch = Path(folder, "prompt"), Path(folder, "scratch")
            prompt.write_text(query.text, encoding="utf-8", errors="replace")
            scratch.mkdir()
            script = f"exec <{shlex.quote(str(prompt))}; {self._script}"
            environment = {**os.environ, "FUNSEARCH_SEED": str(query.seed % 2**31), "PWD": str(scratch)}
            process = supervised(["/bin/sh", "-c", script], environment, output, log, scratch)
            try:
                status = await self._wait(process, output, log)
            finally:
                await asyncio.to_thread(process.communicate)  # closes its input, which ends the group
            if status:
                said = self._last_words(log) or self._last_words(output) or "it said nothing"
                raise _Failure(f"the command failed with status {status} ({said})", status)
            output.seek(0)
            return output.read(MAX_REPLY_BYTES).decode("utf-8-sig", errors="replace")

    async def _wait(self, process: "subprocess.Popen[bytes]", output: IO[bytes], log: IO[bytes]) -> int:
        deadline, shown = time.monotonic() + self._timeout, 0
        while True:
            status, written = process.poll(), _size(output)
            if written + _size(log) > MAX_REPLY_BYTES:
                raise _Failure(f"the command wrote more than {MAX_REPLY_BYTES >> 20} MiB")
            if written > shown:
                self._on_tokens(estimated_tokens(written - shown))
                shown = written
            if status is not None:
                return status
            if time.monotonic() > deadline:
                raise _Failure(f"the command timed out after {self._timeout:g} s (see --request-timeout)")
            await asyncio.sleep(_POLL_SECONDS)

    def _last_words(self, file: IO[bytes]) -> str:
        file.seek(0)
        text = self._credentials.scrub(file.read(MAX_REPLY_BYTES).decode(errors="replace"))
        return self._credentials.quote(text.rstrip()[-300:])


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _with_full_paths(command: str) -> str:
    """`python agent.py` means the file where the user typed it, though the command runs elsewhere."""
    written = {word for redirection, word in _WORD.findall(command) if redirection}

    def resolve(found: re.Match[str]) -> str:
        path = "".join(shlex.split(found[2]))
        # Unlike `Path.is_file`, this takes a word that is too long for a name.
        if found[2] in written or not re.search(r"[./]", path) or not os.path.isfile(path):  # noqa: PTH113
            return found[0]
        return shlex.quote(str(Path(path).absolute()))

    return _WORD.sub(resolve, command)
