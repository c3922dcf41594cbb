"""Which of a project's files a prompt shows: all if they fit, and else those most likely to matter."""

from collections.abc import Sequence
from random import Random

from funsearch.code.files import changes, plain, split_files
from funsearch.code.regions import marked_blocks
from funsearch.core import Ask
from funsearch.spec.forms import SeveralFiles
from funsearch.spec.model import Spec

ANSWER_FORM = """\
Answer with your edits to one or more files. Before each edit, give the file's path on a line of its own. \
An edit is either the whole new file in one code block, or a block of exactly this form:

path/of/the/file
<<<<<<< SEARCH
lines copied from the program, enough of them to occur only once
=======
the lines that take their place
>>>>>>> REPLACE

You cannot add, rename or delete files. Leave out those that you do not change."""

_USUAL_CONTEXT = 32_768  # tokens, where neither the user nor the server says
_CHARS_PER_TOKEN = 3  # few, since code has many signs
_LINES_AROUND = 15
_LEFT_OUT = "[... lines that may not change are left out ...]\n"


def room_for(spec: Spec, context: int | None) -> int:
    """The characters that a prompt may spend on the program: half the context, for the reply needs some."""
    assert isinstance(spec.form, SeveralFiles)
    tokens = min(filter(None, [spec.form.context, context]), default=_USUAL_CONTEXT)
    return max(0, tokens * _CHARS_PER_TOKEN // 2 - len(spec.system_prompt))


def latest(spec: Spec, ask: Ask) -> str:
    """The program that a reply edits."""
    return next((parent.source for parent in reversed(ask.parents) if parent.source), spec.seed)


def completed_file(spec: Spec, ask: Ask) -> str:
    """The one file that a raw completion rewrites."""
    return _generator(ask, "").choice(list(split_files(latest(spec, ask))))


def shown_files(spec: Spec, ask: Ask, wording: str, room: int) -> dict[str, str]:
    """The texts to show, in the program's order. At least one file is shown.

    First come the files that the `wording` (hints and notes) names. Then those that differ from the seed,
    in up to half the room, and then the rest, in an order that varies with the ask so that each gets a turn.
    """
    source = latest(spec, ask)
    files = {path: plain(text) for path, text in split_files(source).items()}
    if sum(len(path) + len(text) for path, text in files.items()) <= room:
        return files
    room -= min(sum(map(len, files)), room // 4)  # for the list of the others
    texts = {path: text if len(text) <= room // 2 else _excerpt(text) for path, text in files.items()}
    order = _generator(ask, ask.notes).sample(list(files), len(files))
    changed = {change.path for change in changes(spec.seed, source)}
    chosen: set[str] = set()
    left = room
    for paths, reserved in (
        ([path for path in order if path in wording], 0),
        ([path for path in order if path in changed], room // 2),
        (order, 0),
    ):
        for path in paths:
            if path not in chosen and len(path) + len(texts[path]) <= left - reserved:
                chosen.add(path)
                left -= len(path) + len(texts[path])
    if not any(texts[path].strip() for path in chosen):
        chosen.add(min(order, key=lambda path: (not texts[path].strip(), len(texts[path]))))
    return {path: text for path, text in texts.items() if path in chosen}


def listed(paths: Sequence[str], room: int) -> str:
    """As many as fit."""
    size = 0
    fitting = [path for path in paths if (size := size + len(path)) <= room]
    return ", ".join(
        [*fitting, *([f"{len(paths) - len(fitting)} more"] if len(fitting) < len(paths) else [])]
    )


def difference(source: str, other: str, room: int) -> str:
    """How `other` differs from `source`, in whole files' diffs as far as they fit."""
    diffs, size = [plain(change.diff(2)) for change in changes(source, other)], 0
    return "".join(diff for diff in diffs if (size := size + len(diff)) <= room)


def _generator(ask: Ask, notes: str) -> Random:
    return Random(ascii((ask.island, [parent.id for parent in ask.parents], str(ask.kind), notes)))


def _excerpt(text: str) -> str:
    """A file's marked blocks with the lines around them; all of it if it has none."""
    lines, kept = text.splitlines(keepends=True), set[int]()
    for start, end in marked_blocks(text) or [(0, len(text))]:
        first, last = (len(text[:place].splitlines()) for place in (start, end))
        kept.update(range(first - _LINES_AROUND, last + _LINES_AROUND))
    return "".join(
        line if row in kept else _LEFT_OUT
        for row, line in enumerate(lines)
        if {row, row - 1} & kept or not row
    )
