"""The trusted half of an evaluation: it holds the instances and computes the score."""

import dataclasses
import marshal
import os
import pickle
import resource
import signal
import time
from collections.abc import Callable
from typing import Any

from funsearch.core import CandidateFailure, Evaluation, FunsearchError, Split, Status
from funsearch.sandbox import codec
from funsearch.sandbox.jobs import Job, Target
from funsearch.sandbox.kernel import Layers, die_with_parent
from funsearch.sandbox.limits import KEPT_TEXT, MODULES, WALL_PER_CPU, Limits
from funsearch.sandbox.namespace import seed_everything
from funsearch.sandbox.process import DIED, ForkServer, GuestProcess
from funsearch.sandbox.scoring import read, score_episodes, summarize
from funsearch.sandbox.server import Setup
from funsearch.sandbox.stateless import is_constant, keeps_no_state
from funsearch.sandbox.static import compile_candidate
from funsearch.spec.loader import describe_error
from funsearch.spec.model import Inputs, Spec
from funsearch.util import reads

_STUCK_SECONDS = 600  # an environment may have to be compiled or started before its first step


def pack(evaluation: Evaluation) -> bytes:
    return codec.encode(vars(evaluation), lenient=True)


def unpack(fields: dict[str, Any]) -> Evaluation:
    return Evaluation(Status(fields.pop("status")), **fields)


class Judge:
    def __init__(self, spec: Spec, layers: Layers) -> None:
        self.spec, self.limits = spec, Limits.of(spec)
        self._stateless = not spec.is_policy and keeps_no_state(spec)
        # Such an evaluator can come by an array only by naming NumPy.
        numpy = not self._stateless or "numpy" in spec.text or not spec.imports <= MODULES
        imports = frozenset(spec.run.imports)
        self._server = ForkServer(
            Setup(spec.path, spec.functions, spec.values, spec.prelude, imports, self.limits, layers, numpy)
        )
        self._batches: Any = None
        self._data_files: set[str] = set()

    def evaluate(self, job: Job) -> Evaluation:
        started = _cpu_seconds()
        self._evaluator_seconds = min(self.limits.cpu_seconds, job.evaluator_seconds or 2**30)
        try:
            code = marshal.dumps(compile_candidate(job.source, self.spec.imports))
        except CandidateFailure as failure:
            return Evaluation(failure.status, error=str(failure))
        instances = job.target.instances(self.spec)
        constant = not isinstance(instances, Split) and all(map(is_constant, instances))
        if not isinstance(instances, Split):
            self._choose_server(instances if job.shared else None, not constant or b"numpy" in code)
        guest = self._server.spawn(self._heartbeat)
        guest.tell("load", code, not job.strict, job.target.memory)
        try:
            if isinstance(instances, Split):
                result = self._guarded(guest, lambda: self._episodes(guest, job, instances))
            elif self._stateless and constant and not job.forked:
                result = self._guarded(guest, lambda: self._inputs(guest, job, instances))
            else:
                result = self._forked(
                    lambda: self._guarded(guest, lambda: self._inputs(guest, job, instances))
                )
        except CandidateFailure as failure:
            result = Evaluation(failure.status, error=str(failure))
        finally:
            signal.alarm(0)
            signal.setitimer(signal.ITIMER_PROF, 0)
            ending, seconds = self._server.reap(guest)
        if result.error == DIED:
            death = self._server.explain_death(ending)
            result = Evaluation(death.status, error=str(death))
        seconds += _cpu_seconds() - started
        return dataclasses.replace(result, cpu_seconds=seconds)

    def _choose_server(self, shared_inputs: Inputs | None, numpy: bool) -> None:
        """A server that has NumPy keeps it, so that none is started again and again."""
        shared = None
        if shared_inputs is not None:
            try:
                shared = pickle.dumps((self.spec.recipe, list(shared_inputs)))
            except (pickle.PicklingError, TypeError, AttributeError) as error:
                raise FunsearchError(
                    f"{self.spec.path}: its inputs cannot be sent to the sandbox: {error}"
                ) from None
        setup = self._server.setup
        numpy = numpy or setup.numpy or shared is not None
        if (shared, numpy) != (setup.shared, setup.numpy):
            self._server.close()
            self._server = ForkServer(dataclasses.replace(setup, shared=shared, numpy=numpy))

    def _heartbeat(self) -> None:
        """End this process if the spec's own code runs too long without turning to the candidate."""
        signal.alarm(int(min(max(self.limits.cpu_seconds * WALL_PER_CPU, _STUCK_SECONDS), 2**30)))
        if not self.spec.is_policy:
            signal.setitimer(signal.ITIMER_PROF, self._evaluator_seconds)

    def _guarded(self, guest: GuestProcess, run: Callable[[], Evaluation]) -> Evaluation:
        """Run the spec's code. Whatever goes wrong in it with this candidate is the candidate's status."""
        try:
            self._heartbeat()
            with reads.recording() as read:
                result = run()
            self._data_files.update(read)  # a loader with a cache reads only once
            return _with_report(
                dataclasses.replace(result, data_files=tuple(sorted(self._data_files))), guest
            )
        except FunsearchError:
            raise
        except (Exception, SystemExit) as error:
            cause = guest.failure or (error if isinstance(error, CandidateFailure) else error.__cause__)
            if not isinstance(cause, CandidateFailure):
                status = Status.MEMORY if isinstance(error, MemoryError) else Status.ERROR
                cause = CandidateFailure(status, f"in the evaluator, {describe_error(error, self.spec.path)}")
            return Evaluation(cause.status, error=str(cause)[:KEPT_TEXT], output=guest.output)

    def _episodes(self, guest: GuestProcess, job: Job, split: Split) -> Evaluation:
        from funsearch.envs.rollout import Batches, rollout
        from funsearch.envs.traces import Tracer
        from funsearch.sandbox.policies import PlanProgram, StepProgram

        self._batches = self._batches or Batches()
        target, plans = job.target, self.spec.evolve.plan
        random = self._may_roll_dice(job.source)
        # Episodes in lock step would share their dice, and their memory could not be told apart.
        alone = not plans and (random or target.memory)
        policy = (PlanProgram if plans else StepProgram)(guest, random)
        tracer = Tracer() if target.trace else None
        episodes = rollout(
            split,
            policy,
            record=target.record,
            batch=1 if alone else 256,
            batches=self._batches,
            tracer=tracer,
        )
        return score_episodes(self.spec, episodes, detailed=_detailed(target), tracer=tracer)

    def _may_roll_dice(self, source: str) -> bool:
        return any(word in source or word in self.spec.prelude for word in ("random", "rvs", "NormalDist"))

    def _inputs(self, guest: GuestProcess, job: Job, inputs: Inputs) -> Evaluation:
        stand_ins = {name: _stand_in(guest, name) for name in self.spec.functions}
        readings, dice = [], self._may_roll_dice(job.source) or not self.spec.imports <= MODULES
        # The top level runs with the first call, unless the evaluator reads its values or may time calls.
        early = self.spec.values or "time" in self.spec.text or not self.spec.imports <= MODULES
        begin: Callable[..., Any] = guest.ask if early else guest.tell
        for position, value in enumerate(inputs, job.target.skip):
            guest.allow(1)
            self._heartbeat()
            if job.shared:
                result = guest.ask("evaluate", position - job.target.skip, position)
            else:
                seed_everything(position)
                # Another seed than the evaluator's, or the candidate could foresee its draws.
                sent = begin("begin", 2**31 + position if dice else None)
                values = {name: sent[name] for name in self.spec.values}  # and no other name that it sends
                result = self.spec.judge(stand_ins | values)(value)
            readings.append(read(result))
        details = tuple(dict(each.metrics) for each in readings) if _detailed(job.target) else ()
        return summarize(readings, self.spec.run.reduce, details=details)

    def _forked(self, run: Callable[[], Evaluation]) -> Evaluation:
        """A fresh process for the evaluator too: it may keep state, or hang or crash on a strange result."""
        reader, writer = os.pipe()
        worker, child = os.getpid(), os.fork()
        if child == 0:
            try:
                die_with_parent(worker)
                try:
                    codec.send(writer, pack(run()))
                except FunsearchError as error:
                    codec.send(writer, codec.encode(str(error)))
            finally:
                os._exit(0)
        os.close(writer)
        signal.alarm(0)
        try:
            answer = codec.decode(codec.receive(reader))
        except EOFError:
            answer = None
        os.close(reader)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if isinstance(answer, str):
            raise FunsearchError(answer)
        if code in (-signal.SIGPROF, -signal.SIGALRM):
            return Evaluation(Status.TIMEOUT, error="the evaluator ran past its CPU limit (cpu_seconds)")
        return (
            unpack(answer) if answer else Evaluation(Status.ERROR, error=f"the evaluator died (code {code})")
        )


def _stand_in(guest: GuestProcess, name: str) -> Callable[..., Any]:
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return guest.ask("call", name, list(arguments), keywords)
        except codec.NotData as error:
            guest.fail(Status.ERROR, f"an argument is not data: {error}")

    return call


def _cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) + time.process_time()


def _detailed(target: Target) -> bool:
    return target.detailed or target.record or target.memory


def _with_report(result: Evaluation, guest: GuestProcess) -> Evaluation:
    """Add what only the candidate's process knows. It could lie about these, but not about its score."""
    match guest.ask("report"):
        case [int(fuel), str(output), list(peaks)] if 0 <= fuel < 2**63 and all(
            type(n) is int for n in peaks
        ):
            details = result.details
            if peaks and len(peaks) == len(details):
                details = tuple({**each, "memory": peak} for each, peak in zip(details, peaks, strict=True))
            return dataclasses.replace(result, fuel=fuel, output=output[:KEPT_TEXT], details=details)
    guest.fail(Status.INVALID_OUTPUT, "the program's process sent a malformed report")
