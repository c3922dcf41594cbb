"""A reply about a program of several files: which file each part of it is for, and the edited program."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from funsearch.code.files import MAX_PROJECT_CHARS, holds_header, join_files, plain, saved_like, split_files
from funsearch.core import CandidateFailure, Reply
from funsearch.samplers.model.patches import Patch, apply_patches, find_patches
from funsearch.samplers.model.prompt import fence
from funsearch.samplers.model.refusals import unparsed
from funsearch.samplers.model.replies import answer_text
from funsearch.samplers.model.whole import parse_whole_reply
from funsearch.spec.kinds import ForeignTask
from funsearch.spec.model import Spec
from funsearch.spec.project import one_file

_SEARCH = re.compile(r"[ \t]*+(?:<\w+>|```\w*)? *<{4,9} *SEARCH\b(.*)", re.IGNORECASE)
_REPLACE = re.compile(r"[ \t]*(?:>{4,9} *REPLACE\b.*|>{7}[ \t]*)", re.IGNORECASE)
_FENCE = re.compile(r"([ \t]*)(`{3,}|~{3,})[ \t]*([^`]*)")
_LABEL = re.compile(
    r"^(?:\d+[.)] +)?(?:(?:new|updated?|modified|file|filename|path|name)\b[ :=]+)+|^\d+[.)] +"
)
_DECORATION = " \t#*`'\"<>[]=:-;"
_LOOKS_LIKE_PATH = re.compile(r"[~\w./\\:+-]*(?:[/\\][\w.+-]+|\w\.[A-Za-z]\w{0,7})|\.[a-z]\w+")
_NOT_CODE = frozenset({"bash", "sh", "shell", "console", "output", "json", "diff", "text"})
_LONGEST_NAME_LINE = 400
_LEAST_LIKENESS = 0.25


@dataclass(frozen=True)
class _Part:
    """A SEARCH/REPLACE block, or else a fenced passage."""

    patch: Patch | None
    code: str
    name: str | None  # on a line of its own before it. It may be no file of the program.
    mentioned: str | None  # the one file of the program that the sentence before it speaks of


def parse_project_reply(spec: Spec, parent: str, reply: Reply, completed: str | None = None) -> str:
    """`parent` with the reply's edits, each confined to its file's marked blocks; or `CandidateFailure`.

    `completed` is the path of the file that a raw completion rewrites.
    """
    project = _Project(spec, parent)
    if completed:
        project.rewrite(completed, reply, completion=True)
        return project.source()
    text, cut = answer_text(reply)
    find_patches(text)  # refuses an incomplete block, and too many
    parts = list(_parts(text.split("\n"), project))
    if cut:  # the files' edits depend on each other
        raise unparsed("the reply was cut off, so edits to some files may be missing")
    if not any(part.patch for part in parts):
        parts = _with_names(parts, project)
    for part in parts:
        if part.patch:
            project.patch(part)
        elif part.name:
            project.rewrite(project.resolve(part.name), Reply(fence(part.code, "")))
    return project.source()


class _Project:
    """The files while a reply is applied to them."""

    def __init__(self, spec: Spec, parent: str) -> None:
        assert isinstance(spec.kind, ForeignTask)
        self._spec, self._root, self._saved = spec, spec.kind.root, split_files(parent)
        self.files = {path: plain(text) for path, text in self._saved.items()}
        self._patched: list[tuple[str, Patch]] = []

    def find(self, name: str) -> list[str]:
        """The files that a name may mean: it may leave out folders, or start above the project's."""
        wanted = PurePosixPath(name.replace("\\", "/")).parts
        if (exact := "/".join(wanted)) in self.files:
            return [exact]
        whole = {path: (*self._root.parts, *path.split("/")) for path in self.files}
        return [path for path, parts in whole.items() if wanted and parts[-len(wanted) :] == wanted]

    def resolve(self, name: str) -> str:
        found = self.find(name)
        if len(found) != 1:
            problem = f"may mean {' or '.join(found[:3])}" if found else "is not one of the program's files"
            raise unparsed(f"the reply names {name[:100]!r}, which {problem}")
        return found[0]

    def rewrite(self, path: str, reply: Reply, completion: bool = False) -> None:
        if reply.content == fence(self.files[path], ""):
            return
        try:
            spec = one_file(self._spec, self.files, path)
            self.files[path] = parse_whole_reply(spec, self.files[path], reply, completion)
        except CandidateFailure as failure:
            raise unparsed(f"{path}: {failure}") from None

    def patch(self, part: _Part) -> None:
        assert part.patch is not None
        named = self.resolve(part.name) if part.name else None
        if any(patch == part.patch and named in (None, path) for path, patch in self._patched):
            return  # a reply may explain an edit, and then repeat it
        self._patched.append((named or self._matching(part.patch, part.mentioned), part.patch))

    def _matching(self, patch: Patch, mentioned: str | None) -> str:
        """The one file that has the SEARCH text, or will have it after the blocks so far."""
        wanted = " ".join(" ".join(patch[0]).split())
        if not wanted:
            raise unparsed("a SEARCH text is empty")
        texts = dict(self.files)
        for path, (_, replacement) in self._patched:
            texts[path] += "\n".join(["", *replacement])
        # Whole lines count before parts of one, and marked blocks before the rest of a file.
        lines = _stripped("\n".join(patch[0]))
        found = [path for path, text in texts.items() if lines in _stripped(text)]
        found = found or [path for path, text in texts.items() if wanted in " ".join(text.split())]
        found = [path for path in found if len(found) == 1 or self._can_edit(path, wanted)] or found
        last = self._patched[-1][0] if self._patched else None
        if len(found) == 1 or mentioned in found or last in found:
            return next(path for path in (mentioned, last, found[0]) if path in found)
        problem = f"is in {' and '.join(found[:3])}: name the file" if found else "is in none of the files"
        raise unparsed(f"the SEARCH text that begins {wanted[:80]!r} {problem}")

    def _can_edit(self, path: str, wanted: str) -> bool:
        text = self.files[path]
        spans = one_file(self._spec, {path: text}, path).form.editable(text)
        return any(wanted in " ".join(text[start:end].split()) for start, end in spans)

    def source(self) -> str:
        """A file's blocks are applied together, since it need not be valid between two of them."""
        for path in dict.fromkeys(path for path, _ in self._patched):
            patches = [patch for each, patch in self._patched if each == path]
            try:
                spec = one_file(self._spec, self.files, path)
                self.files[path] = apply_patches(spec, self.files[path], patches)
            except CandidateFailure as failure:
                raise unparsed(f"{path}: {failure}") from None
        for path, text in self.files.items():
            if holds_header(text) or re.search("[\0\ud800-\udfff]", text):
                raise unparsed(f"{path}: the edited file is not plain text")
        if sum(map(len, self.files.values())) > MAX_PROJECT_CHARS:
            raise unparsed(f"the program is longer than {MAX_PROJECT_CHARS:,} characters")
        return join_files({path: saved_like(self._saved[path], text) for path, text in self.files.items()})


def _stripped(text: str) -> str:
    return "\n".join(["", *filter(None, map(str.strip, text.split("\n"))), ""])


def _parts(lines: Sequence[str], project: _Project) -> Iterator[_Part]:
    row, before, is_fenced = 0, "", False  # the last line of text; whether a fence around blocks is open
    while row < len(lines):
        line, end = lines[row], row
        if opening := _SEARCH.fullmatch(line):
            end = next((n for n in range(row, len(lines)) if _REPLACE.fullmatch(lines[n])), len(lines))
            name = _name_in(opening[1], project) or _name_in(before, project)
            for patch in find_patches("\n".join(lines[row : end + 1])):
                yield _Part(patch, "", name, _mentioned(before, project))
            before, is_fenced = "", is_fenced or "```" in line
        elif not (opening := _FENCE.fullmatch(line)):
            before = line if line.strip() else before
        elif is_fenced and not opening[3]:
            is_fenced = False
        else:
            end = _closing_row(lines, row, opening[2])
            labelled = _name_in(re.split(r"[:= ]", opening[3].strip())[-1], project)
            body = [each.removeprefix(opening[1]) for each in lines[row + 1 : end]]
            if is_fenced := any(map(_SEARCH.fullmatch, body)):
                end, before = row, labelled or before
            else:
                name = labelled or _name_in(before, project)
                if name or opening[3].strip().lower() not in _NOT_CODE:
                    yield _passage(body, name, _mentioned(before, project), project)
                before = ""
        row = end + 1


def _closing_row(lines: Sequence[str], row: int, signs: str) -> int:
    """A labelled fence inside, as in a Markdown file, takes the next closing one for itself."""
    depth = 0
    for number in range(row + 1, len(lines)):
        if (found := _FENCE.fullmatch(lines[number])) and found[2].startswith(signs):
            if not (found[3] or depth):
                return number
            depth += 1 if found[3] else -1
    return len(lines)


def _passage(body: list[str], name: str | None, mentioned: str | None, project: _Project) -> _Part:
    """Its first line may be the name, alone or as a comment."""
    first = re.sub(r"^\s*(//|/\*)|\*/\s*$", "", body[0]) if body else ""
    inside = _name_in(first, project)
    if inside and len(found := project.find(inside)) == 1 and (not name or project.find(name) == found):
        name, is_its_own = inside, project.files[found[0]].startswith(f"{body[0]}\n")
        body = body if is_its_own else body[1:]
    return _Part(None, "\n".join(body), name, mentioned)


def _name_in(line: str, project: _Project) -> str | None:
    """The path on a line that holds little else, such as `**File: src/a.c**`."""
    if len(line) > _LONGEST_NAME_LINE or not (text := line.strip(_DECORATION)):
        return None
    if line.strip() in project.files:
        return line.strip()
    label = _LABEL.match(text.lower())
    for each in (text, text[label.end() if label else 0 :]):
        name = re.sub(r" \([^()]*\)$", "", each).strip(_DECORATION)  # such as "(updated)"
        if name and (project.find(name) or _LOOKS_LIKE_PATH.fullmatch(name)):
            return name
    return None


def _mentioned(line: str, project: _Project) -> str | None:
    words = re.findall(r"[\w./-]*\w", line[-_LONGEST_NAME_LINE:])
    found = {path for word in words if "." in word or word in project.files for path in project.find(word)}
    return found.pop() if len(found) == 1 else None


def _with_names(parts: Sequence[_Part], project: _Project) -> list[_Part]:
    """A passage without a name is for the file that its lead-in mentions, or else that it is most like."""
    named = [part for part in parts if part.name]
    taken = {project.resolve(str(part.name)) for part in named}
    vocabularies = {path: _words(text) for path, text in project.files.items() if len(named) < len(parts)}
    chosen: dict[str, _Part] = {}
    for part in (each for each in parts if not each.name):
        words = _words(part.code)
        likeness = {path: len(words & own) / max(len(words | own), 1) for path, own in vocabularies.items()}
        best, second = sorted(likeness, key=lambda path: -likeness[path])[:2]
        is_clear = likeness[best] >= _LEAST_LIKENESS and likeness[best] > likeness[second]
        path = part.mentioned or (best if is_clear and not named else None)
        if not path or path in taken or (named and likeness[path] < _LEAST_LIKENESS):
            continue
        if 3 * len(part.code) >= len(chosen.get(path, part).code):  # else it is an excerpt of the answer
            chosen[path] = _Part(None, part.code, path, None)
    if not (named or chosen):
        raise unparsed(
            "the reply does not say which file its code is for" if parts else "the reply holds no edit"
        )
    return [*named, *chosen.values()]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
