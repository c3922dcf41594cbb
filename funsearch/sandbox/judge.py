"""The trusted half of an evaluation: it holds the instances and computes the score."""

import dataclasses
import os
import pickle
import resource
import signal
from collections.abc import Callable
from time import process_time
from typing import Any

import cloudpickle

from funsearch.core import CandidateFailure, Evaluation, FunsearchError, Obstacle, Split, Status
from funsearch.sandbox import codec
from funsearch.sandbox.clock import ClockReadings
from funsearch.sandbox.jobs import Job, Target
from funsearch.sandbox.kernel import Layers, die_with_parent
from funsearch.sandbox.limits import KEPT_TEXT, MODULES, WALL_PER_CPU, Limits
from funsearch.sandbox.process import DIED, ForkServer, GuestProcess
from funsearch.sandbox.randomness import input_seed, seed_everything, separate_generators
from funsearch.sandbox.scoring import read, score_episodes, summarize
from funsearch.sandbox.server import Setup
from funsearch.sandbox.stand_in import Caller, StandIn
from funsearch.sandbox.stateless import is_constant, keeps_no_state
from funsearch.sandbox.static import Compiled, compile_candidate, imported_packages
from funsearch.spec.kinds import PolicyTask
from funsearch.spec.loader import describe_error
from funsearch.spec.model import Inputs, Spec
from funsearch.util import reads

_STUCK_SECONDS = 600  # an environment may have to be compiled or started before its first step
_LOCK_STEP = 256  # episodes that run together


def pack(evaluation: Evaluation) -> bytes:
    return codec.encode(vars(evaluation), codec.Mode.PLAIN)


def unpack(fields: dict[str, Any]) -> Evaluation:
    status, obstacle = Status(fields.pop("status")), fields.pop("obstacle")
    return Evaluation(status, obstacle=obstacle and Obstacle(obstacle), **fields)


class Judge:
    def __init__(self, spec: Spec, layers: Layers, clocks: ClockReadings) -> None:
        self.spec, self.limits, self._clocks = spec, Limits.of(spec), clocks
        self._plays = isinstance(spec.kind, PolicyTask)
        self._stateless = not (self._plays or spec.pickled) and keeps_no_state(spec)
        self._compiles = "numba" in imported_packages(spec.prelude)  # so a program need not import it
        # Numba is slow to load, and so waits for a program that needs it. The rest must be there to be read.
        preloaded = {name for name in spec.run.imports if name != "numba" or not layers.landlock}
        preloaded.update(["numba"] if self._compiles else [])
        # A stateless evaluator can come by an array only by naming NumPy.
        if not self._stateless or "numpy" in spec.text or not spec.imports <= MODULES:
            preloaded.add("numpy")
        form = spec.form
        self._setup = Setup(
            spec.path, form.functions, form.values, spec.prelude, spec.imports, self.limits, layers,
            frozenset(preloaded),
        )  # fmt: skip
        # One for each isolation, since a search may go back and forth between the two.
        self._servers = {False: ForkServer(self._setup)}
        self._batches: Any = None
        self._data_files: set[str] = set()

    def evaluate(self, job: Job) -> Evaluation:
        started = _cpu_seconds()
        self._evaluator_seconds = min(self.limits.cpu_seconds, job.evaluator_seconds or 2**30)
        try:
            fuel = job.fuel and bool(self.limits.fuel) and not self._compiles
            program = compile_candidate(
                job.source, self.spec.imports, fuel=fuel, lenient=not job.target.alone
            )
        except CandidateFailure as failure:
            return Evaluation(failure.status, error=str(failure))
        # Neither the memory of episodes in lock step nor their draws in compiled code can be told apart.
        shortcuts = not (self._plays and (job.target.memory or self._compiles or "numba" in program.packages))
        result = self._attempt(job, program, shortcuts)
        if shortcuts and result.obstacle is Obstacle.SHORTCUT:
            first, result = result, self._attempt(job, program, shortcuts=False)
            started -= first.cpu_seconds
        return dataclasses.replace(result, cpu_seconds=result.cpu_seconds + _cpu_seconds() - started)

    def _attempt(self, job: Job, program: Compiled, shortcuts: bool) -> Evaluation:
        """The result, with the CPU time of the candidate's processes alone.

        The `shortcuts` are episodes in lock step, and rare checks of the arguments that a program keeps.
        """
        target, instances = job.target, job.target.instances(self.spec)
        constant = not isinstance(instances, Split) and all(map(is_constant, instances))
        server = self._server(job, instances, program.packages | (set() if constant else {"numpy"}))
        renews = bool(server.stateful & program.names) and not target.alone
        load = (program.code, job.source, job.strict, target.memory, target.alone, renews, shortcuts)
        guest = GuestProcess(server, self._heartbeat, load, renews)

        def run() -> Evaluation:
            if isinstance(instances, Split):
                return self._guarded(
                    guest, lambda: self._episodes(guest, job, instances, shortcuts and not renews)
                )
            return self._guarded(guest, lambda: self._inputs(guest, job, instances))

        try:
            in_place = self._plays or (self._stateless and constant and not job.forked)
            result = run() if in_place else self._forked(run)
        finally:
            signal.alarm(0)
            signal.setitimer(signal.ITIMER_PROF, 0)
            ending, seconds = server.reap()
            guest.close()
        if result.error == DIED:
            death = server.explain_death(ending)
            result = Evaluation(death.status, error=str(death))
        return dataclasses.replace(result, cpu_seconds=seconds)

    def _server(self, job: Job, instances: Split | Inputs, needed: frozenset[str]) -> ForkServer:
        """A server keeps what it has loaded, so that none is started again and again."""
        shared = None
        if job.shared and not isinstance(instances, Split):
            try:
                shared = cloudpickle.dumps((self.spec.recipe, list(instances)))
            except (pickle.PicklingError, TypeError, AttributeError) as error:
                raise FunsearchError(
                    f"{self.spec.path}: its inputs cannot be sent to the sandbox: {error}"
                ) from None
            needed |= {"numpy"}
        # These need preparing. Whatever else a program imports is loaded inside its jail.
        preloaded = self._setup.preloaded | (needed & {"numpy", "scipy", "numba"})
        self._setup = dataclasses.replace(self._setup, preloaded=preloaded)
        setup = dataclasses.replace(self._setup, shared=shared, hash_seed=job.target.hash_seed)
        server = self._servers.get(job.shared)
        if server is None or server.setup != setup:
            if server:
                server.close()
            server = self._servers[job.shared] = ForkServer(setup)
        return server

    def _heartbeat(self) -> None:
        """End this process if the spec's own code runs too long without turning to the candidate."""
        signal.alarm(int(min(max(self.limits.cpu_seconds * WALL_PER_CPU, _STUCK_SECONDS), 2**30)))
        if not self._plays:
            signal.setitimer(signal.ITIMER_PROF, self._evaluator_seconds)

    def _guarded(self, guest: GuestProcess, run: Callable[[], Evaluation]) -> Evaluation:
        """Run the spec's code. Whatever goes wrong in it with this candidate is the candidate's status."""
        self._clocks.noticed = False
        try:
            self._heartbeat()
            with reads.recording() as files:
                result = _with_report(run(), guest)
            self._data_files.update(files)  # a loader with a cache reads only once
        except FunsearchError:
            raise
        except (Exception, SystemExit) as error:
            cause = guest.failure or (error if isinstance(error, CandidateFailure) else error.__cause__)
            if not isinstance(cause, CandidateFailure):
                status = Status.MEMORY if isinstance(error, MemoryError) else Status.ERROR
                cause = CandidateFailure(status, f"in the evaluator, {describe_error(error, self.spec.path)}")
            message, output = str(cause)[:KEPT_TEXT], (guest.report.output + guest.last_output)[:KEPT_TEXT]
            result = Evaluation(cause.status, error=message, output=output, obstacle=cause.obstacle)
        timed = self._clocks.noticed and not self._plays
        return dataclasses.replace(result, timed=timed, data_files=tuple(sorted(self._data_files)))

    def _episodes(self, guest: GuestProcess, job: Job, split: Split, together: bool) -> Evaluation:
        from funsearch.envs.rollout import Batches, rollout
        from funsearch.envs.traces import Tracer
        from funsearch.sandbox.policies import PlanProgram, StepProgram

        self._batches = self._batches or Batches()
        target, plans = job.target, self.spec.evolve.plan
        policy = PlanProgram(guest) if plans else StepProgram(guest)
        batch = _LOCK_STEP if plans or together else 1  # plans are made one by one in any case
        tracer = Tracer() if target.trace else None
        episodes = rollout(
            split, policy, record=target.record, batch=batch, batches=self._batches, tracer=tracer
        )
        return score_episodes(self.spec, episodes, detailed=_detailed(target), tracer=tracer)

    def _inputs(self, guest: GuestProcess, job: Job, inputs: Inputs) -> Evaluation:
        spec, draws, readings = self.spec, job.target.draws(self.spec), []
        caller = Caller(guest, spec.namespace, strict=job.strict)
        if not self._stateless:
            separate_generators(spec.namespace.values(), draws)
        for position, value in enumerate(inputs):
            guest.start_instances(1)
            self._heartbeat()
            seed = input_seed(draws, job.target.place(position))
            if job.shared:
                result, files = guest.ask("evaluate", draws, position, seed)
                self._data_files.update(map(str, files))
            else:
                seed_everything(seed)
                sent = caller.begin(2**31 + seed)  # another seed, or it could foresee the evaluator's draws
                defined = {name: sent[name] for name in spec.form.values}  # and no other name that it sends
                defined |= {name: StandIn(caller, name) for name in spec.form.functions}
                try:
                    result = spec.judge(defined)(value)
                finally:
                    caller.end()
            readings.append(read(result))
        details = tuple(dict(each.metrics) for each in readings) if _detailed(job.target) else ()
        return summarize(readings, spec.run.reduce, details=details, calls=caller.calls)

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


def _cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) + process_time()


def _detailed(target: Target) -> bool:
    return target.detailed or target.record or target.memory


def _with_report(result: Evaluation, guest: GuestProcess) -> Evaluation:
    guest.collect_report()
    report, details = guest.report, result.details
    if report.peaks and len(report.peaks) == len(details):
        details = tuple({**each, "memory": peak} for each, peak in zip(details, report.peaks, strict=True))
    return dataclasses.replace(
        result, fuel=report.fuel, output=report.output, details=details, reads_clock=report.reads_clock
    )
