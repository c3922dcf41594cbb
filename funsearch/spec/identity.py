"""What decides a result, as hashes: a spec's evaluator, its limits, and each split's instances.

Two results with the same hashes are comparable, whatever else has changed in the spec between them.
"""

import ast
import dataclasses
import inspect
import json
import re
import sys
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from funsearch.code.files import plain, split_files
from funsearch.code.outline import Statement
from funsearch.code.regions import fixed_text
from funsearch.code.source import canonical, text_of
from funsearch.core import Split
from funsearch.spec import forks
from funsearch.spec.dependencies import Dependencies, local_modules, sorted_imports
from funsearch.spec.kinds import Access, ForeignTask
from funsearch.spec.model import Inputs, Spec
from funsearch.util.hashing import short_hash
from funsearch.util.reads import content_hash

LIMITS = ("fuel", "cpu_seconds", "memory_mb")
_MAY_VARY = re.compile(r"random|\b(frozen)?set\(|\b(hash|id)\(|uuid|\b(date)?time\b")
_IMPORT = re.compile(r"import \w|from [\w.]+ import ")
_OUTPUT = re.compile(r"results|openevolve_output")  # the folders that those tools fill beside a task
_NO_DATA = re.compile(r"^\.|\.pyc?$|\.db([.-].*)?$")

Data = Mapping[str, str]
"""A hash of each data file's contents, by its path: relative to the spec's folder, if it lies there."""


@dataclass(frozen=True)
class Identity:
    """The `identity` column of `specs`."""

    evaluator: str  # its code, all that it uses, and the options that this code reads
    limits: str
    data: Data  # the files that were read for the evaluator while the spec was loaded
    splits: Mapping[str, str]  # the instances of each
    # Instances that are drawn without a seed, or taken from a set, differ each time the spec is loaded here,
    # though never in the sandbox. If that may be so, this is a hash of all that they can depend on.
    origin: str
    # The rest changes no result, but it shapes a search, and so tells one method from another.
    program: str  # the seed, and the helpers and packages that a program may use
    blocks: str
    wording: str  # what a model reads of the spec

    @property
    def task(self) -> str:
        """What all splits have in common."""
        return short_hash(self.evaluator, self.limits, sorted(self.data.values()))

    def key(self, instances: str) -> str:
        """The `key` column of a result on the instances with this hash."""
        return f"{self.task}-{instances}-{self.origin}"

    def accepts(self, key: str, instances: str | None) -> bool:
        """Whether a result with `key` was measured by this task, on these instances or else on any."""
        task, theirs, origin = key.split("-")
        return task == self.task and (instances in (None, theirs) or origin == self.origin != "")

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Identity":
        return cls(**json.loads(text))


def identity_of(spec: Spec) -> Identity:
    """Worked out once for each loaded spec, so that later edits of its files do not count."""
    if spec not in _identities:
        kind = spec.kind
        _identities[spec] = _of_task(spec, kind) if isinstance(kind, ForeignTask) else _Parts(spec).identity()
    return _identities[spec]


_identities: "weakref.WeakKeyDictionary[Spec, Identity]" = weakref.WeakKeyDictionary()


def hash_instances(spec: Spec, instances: Split | Inputs) -> str:
    """As in `Identity.splits`, for instances that are no named split."""
    return _Parts(spec).instances(instances)


def hash_environment(spec: Spec) -> str:
    """All that a learner meets: the instances of `train` and the code that sets them up, but no evaluator."""
    parts = _Parts(spec)
    return short_hash(identity_of(spec).splits["train"], parts.code_and_data(*parts.code.set_up()))


def hash_data(spec: Spec, files: Iterable[str | Path]) -> Data:
    """The present contents of these files, which may be named as `Data` names them."""
    folder = _folder(spec)
    paths = sorted({folder / file for file in files})
    names = [path.relative_to(folder) if path.is_relative_to(folder) else path for path in paths]
    return {str(name): content_hash(folder / name) or "missing" for name in names}


def changed_data(spec: Spec, data: Data) -> list[str]:
    """The files that no longer hold what they did."""
    now = hash_data(spec, data)
    return [name for name, content in data.items() if now.get(name) != content]


def dependencies_of(spec: Spec, text: str | None = None) -> Dependencies:
    """Those of the spec, or of another `text` in its place."""
    folders = [*spec.recipe.folders, *map(Path, forks.import_paths(spec.path, spec.options))]
    return Dependencies(spec.text if text is None else text, spec.path, folders)


def _folder(spec: Spec) -> Path:
    return spec.path if spec.path.is_dir() else spec.path.parent


def _outermost(qualified_name: str) -> ast.Name:
    """The top-level name whose statement defines a function or class."""
    return ast.Name(name if (name := qualified_name.partition(".")[0]).isidentifier() else "_")


class _Parts:
    """The hashes of a spec that is written with funsearch's decorators."""

    def __init__(self, spec: Spec) -> None:
        self._spec, self.code = spec, dependencies_of(spec)

    def identity(self) -> Identity:
        spec, scoring = self._spec, [self.code.evaluator, *self.code.set_up()]
        code, blocks = self.code.code(*scoring), spec.evolve.blocks
        helpers, allowed = self._offered()
        seed = sorted_imports(canonical(spec.seed)), fixed_text(spec.seed)
        preface = [line for line in spec.preface.split("\n") if line.strip() and not _IMPORT.match(line)]
        told = spec.system_prompt, spec.run.meaning, spec.run.optimum
        return Identity(
            evaluator=short_hash(
                code, self._options(code), sorted(spec.form.names), spec.kind.interface, spec.run.reduce
            ),
            limits=short_hash([float(-1 if (v := getattr(spec.run, n)) is None else v) for n in LIMITS]),
            data=self._data(*scoring),
            splits={name: self.instances(split) for name, split in spec.splits.items()},
            origin=self._origin(),
            program=short_hash(seed, sorted(map(canonical, helpers)), allowed, spec.features),
            blocks=short_hash(blocks and (vars(blocks) | {"helpers": canonical(blocks.library)})),
            wording=short_hash(preface, sorted(helpers), sorted_imports(spec.seed), told),
        )

    def instances(self, instances: Split | Inputs) -> str:
        held: Any = list(instances) if not isinstance(instances, Split) else self._episodes(instances)
        return short_hash(held, folder=f"{_folder(self._spec)}/", describe=self._describe)

    def code_and_data(self, *parts: Statement | ast.AST) -> Any:
        code = self.code.code(*parts)
        return code, self._options(code), sorted(self._data(*parts).values())

    def _offered(self) -> tuple[list[str], list[str]]:
        """The helpers and packages that are there for a program, and not for the evaluator or a keyword."""
        code = self.code
        for_seed = code.needed_by(*code.program.statements)
        for_others = code.needed_by(code.evaluator, *code.keywords.values(), *code.registrations)
        offered = [each for each in code.fixed if each in for_seed or each not in for_others]
        helpers = [each.text.strip() for each in offered if each.binds and not each.is_import]
        packages = set(self._spec.run.imports).union(*(each.imports for each in offered))
        return helpers, sorted(packages - {"funsearch", "numpy", *sys.stdlib_module_names})

    def _episodes(self, split: Split) -> Any:
        registering, modules = [], []
        if isinstance(split.env, str) and not split.env.startswith("funsearch/"):
            everywhere = self.code.registrations
            registering = [each for each in everywhere if repr(split.env) in text_of(each.node)] or everywhere
            modules = self.code.modules(repr(split.env))
        named = {name for each in registering for name in re.findall(r":(\w+)'", text_of(each.node))}
        entry_points = self.code_and_data(*registering, *map(ast.Name, sorted(named))) if registering else []
        return split.env, split.seeds, sorted(split.options.items()), entry_points, modules

    def _describe(self, value: Any) -> Any:
        """A function or class among the instances: its code if it is the user's, and else its name."""
        module, name = getattr(value, "__module__", value.__name__), getattr(value, "__qualname__", "")
        if module != self._spec.namespace["__name__"]:
            return str(module).partition(".")[0], name, self.code.modules(f"import {module}")
        if not inspect.isfunction(value):
            return name, self.code_and_data(_outermost(name))
        captured = [cell.cell_contents for cell in value.__closure__ or () if "empty" not in repr(cell)]
        return self.code_and_data(*self._definitions(value)), value.__defaults__, captured

    def _definitions(self, function: Any) -> list[ast.AST]:
        """The function's own node, even where several lambdas share a line."""
        code = function.__code__
        if code.co_name != "<lambda>":
            return [_outermost(code.co_qualname)]
        places = [(line, start) for line, _, start, end in code.co_positions() if line and end]
        return [
            node
            for node in ast.walk(self.code.tree)
            if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno
            if all(
                (node.lineno, node.col_offset) <= at <= (node.end_lineno, node.end_col_offset)
                for at in places
            )
        ]

    def _data(self, *parts: Statement | ast.AST) -> Data:
        spans = [(each.node.lineno, each.nodes[-1].end_lineno or 0) for each in self.code.needed_by(*parts)]
        reads = self._spec.reads.items()
        files = [file for file, lines in reads if any(a <= line <= b for line in lines for a, b in spans)]
        return hash_data(self._spec, files)

    def _options(self, code: list[str]) -> list[tuple[str, str]]:
        """The given options that this code may read, unless they repeat its default."""
        text = "\n".join(code)
        computed = re.search(r"\boption\((?!'|name=')", text)  # then it may read any
        return [
            (name, value)
            for name, value in sorted(self._spec.options.items())
            if (computed or repr(name) in text) and f"option({name!r}, {value!r})" not in text
        ]

    def _origin(self) -> str:
        spec, whole = self._spec, sorted_imports(canonical(self._spec.text))
        splits = self.code.keywords.get("splits") or self.code.keywords.get(None)
        making = "\n".join(self.code.code(splits)) if splits else ""
        nodes = (
            [splits, *(node for each in self.code.needed_by(splits) for node in each.nodes)] if splits else []
        )
        has_set = any(isinstance(part, ast.Set | ast.SetComp) for node in nodes for part in ast.walk(node))
        if not (has_set or _MAY_VARY.search(making)):
            return ""
        data = sorted(hash_data(spec, spec.reads).values())
        return short_hash(
            whole, making, data, sorted(spec.options.items()), self.instances(spec.inputs or ())
        )


def _of_task(spec: Spec, task: ForeignTask) -> Identity:
    """Another tool's evaluator runs apart, so its data is taken to be the files that its code names."""
    code = [sorted_imports(canonical(task.code))]
    seeds = [plain(text) for text in split_files(spec.seed).values()] or [spec.seed]
    code += local_modules([task.code, *seeds], task.folders, but=[*task.files, task.evaluator])
    access = [] if task.access == Access() else [repr(task.access)]
    quoted = re.findall(r"'([\w./-]+)'", "\n".join([*code, repr(task.arguments)]))
    words = {word for text in quoted for word in text.split("/") if not _OUTPUT.match(word)}
    named = [path for folder in task.folders for path in folder.iterdir() if path.name in words]
    inside = [file for path in [*named, *task.readable] for file in (path, *path.rglob("*"))]
    data = [file for file in inside if file.is_file() and not _NO_DATA.search(file.name)]
    return Identity(
        evaluator=short_hash(code, task.tool, task.thresholds, sorted(task.arguments.items()), *access),
        limits=short_hash(float(task.seconds), task.memory_mb),
        data=hash_data(spec, [file for file in data if file not in task.files]),
        splits={"train": ""},
        origin="",
        program=short_hash(*map(canonical, seeds), *map(fixed_text, seeds), task.features),
        blocks="",
        wording=short_hash(spec.seed, spec.system_prompt),
    )
