"""`funsearch report`: every view of one run in one file of bounded size."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from markupsafe import Markup

from funsearch.core import UsageError
from funsearch.islands_db import Database, queries
from funsearch.islands_db.views import labelled_specs, summaries
from funsearch.report import _family, _pareto, _scenes, _study
from funsearch.report._programs import Filter, Listing
from funsearch.report._replays import Recording, Replays
from funsearch.report._scenes import Pick
from funsearch.report._study import Study
from funsearch.report._views import Page, Views
from funsearch.util import files

_CANDIDATES = 500
_CANDIDATE_BYTES = 5_500_000  # with the replays and the other views, the file stays under 10 MB
_OF_FRONT = 30
_TOO_LARGE = 5  # after this many pages did not fit, no more are tried
_OTHER_FORMAT = re.compile(r"\.(pdf|png|svg|jpe?g|gif|csv|json|md|tex|docx|xlsx|zip)")
_CANDIDATE_LINK = re.compile(r'<a href="#(candidates/\d+)">([^<]*)</a>')


def write(output: Path, db: Path, run: int | None, replays: int, spec: Path | None) -> dict[str, Any]:
    with Database(db) as database:
        files.check_output(output, db)
        if _OTHER_FORMAT.fullmatch(suffix := output.suffix.lower()):
            raise UsageError(
                f"a report is HTML, so its name must not end in {suffix}. Print it from a browser for a PDF;"
                " `funsearch compare -o FILE` writes tables and figures in other formats"
            )
        database.freeze()
        views = Views(database, spec, live=False)
        study = _study.latest(database) if run is None else _study.of_run(database, run)
        pages, facts = _pages(database, views, study, replays, spec) if study else ([], {})
        pages.append(views.index(study))
        html = views.document(_without_dead_links(pages)).encode()
    files.write(output, html)
    shown = study.run["id"] if study and study.run else None
    empty = {"candidates": 0, "left_out": 0, "replays": 0, "notes": []}
    return {"file": str(output), "bytes": len(html), "run": shown, **empty, **facts}


def _pages(
    database: Database, views: Views, study: Study, count: int, spec: Path | None
) -> tuple[list[Page], dict[str, Any]]:
    players = _scenes.players(database, study)
    wanted = _scenes.request(study, players, Pick(), database.path, count, spec)
    with contextlib.ExitStack() as stack:
        if not isinstance(wanted, str):
            recording = Recording(wanted)  # it works while the other views are rendered
            stack.callback(recording.stop)
        pages = [views.overview(study), views.generalization(study)]
        pages += [views.all_tasks(study)] if labelled_specs(database) else []
        facts: dict[str, Any] = {}
        if study.run:
            of_run, facts = _programs_of(database, views, study, study.run["id"])
            pages += of_run
        replays = Replays(note=wanted) if isinstance(wanted, str) else recording.wait()
    notes = list(facts.get("notes", ()))
    if replays.note and not isinstance(wanted, str):
        notes.append(replays.note)
    return [*pages, views.behaviour(study, players, Pick(), replays)], facts | {
        "replays": len(replays.scenes),
        "notes": notes,
    }


def _programs_of(
    database: Database, views: Views, study: Study, run: int
) -> tuple[list[Page], dict[str, Any]]:
    pages: dict[int, Page] = {}
    front = _pareto.front(database, study.best) if study.best else None
    on_front = [row["id"] for row in front.rows] if front else []
    room, too_large = _CANDIDATE_BYTES, 0
    for id in dict.fromkeys(_by_interest(database, views, study, run, on_front)):
        if len(pages) == _CANDIDATES or too_large == _TOO_LARGE:
            break
        page = views.candidate(study, queries.candidate(database, id))
        if (size := len(page.html.encode())) <= room:
            pages[id], room = page, room - size
        else:
            too_large += 1
    total = len(views.history(run)["id"])
    note = ""
    if len(pages) < total:
        note = (
            f"This report holds {len(pages):,} of the run's {total:,} candidates: the best one's line, the"
            " gains, examples of failures, the fittest, and an even spread of the rest."
            " funsearch ui has them all."
        )
    rows = summaries(database, list(pages))
    rows.sort(key=lambda row: (row["score"] is None, -(row["score"] or 0), row["length"], row["id"]))
    programs = views.programs(study, Filter(), Listing(rows, len(rows)), note)
    facts = {"candidates": len(pages), "left_out": total - len(pages), "notes": [note] if note else []}
    return [programs, views.family(study), views.pareto(study, front), *pages.values()], facts


def _by_interest(database: Database, views: Views, study: Study, run: int, front: list[int]) -> Iterator[int]:
    history = views.history(run)
    ids = history["id"].astype(int).tolist()
    if study.best:
        yield study.best["id"]
        yield from (step.row["id"] for step in _family.family(database, study.best["id"]).steps)
    yield from (id for failure in history.failures(database) for id, _, _ in failure.examples)
    yield from front[:_OF_FRONT]
    yield from (ids[place] for place in history.gains()[::-1][:100])
    if study.best:
        yield from (row["id"] for row in queries.lineage(database, study.best["id"])[::-1][:100])
    fittest = [row["id"] for row in queries.best(database, run, _CANDIDATES // 2)]
    spread = ids[:: max(1, len(ids) // _CANDIDATES)]
    spread = [id for start in (0, 4, 2, 6, 1, 5, 3, 7) for id in spread[start::8]]  # even, wherever it is cut
    yield from (id for pair in zip(fittest, spread, strict=False) for id in pair)
    yield from spread


def _without_dead_links(pages: list[Page]) -> list[Page]:
    """A link to what was left out becomes its number. Stored text is escaped, so it cannot pass for one."""
    paths = {page.path for page in pages}

    def replacement(link: re.Match[str]) -> str:
        return link[0] if link[1] in paths else link[2]

    return [
        Page(page.path, page.title, Markup(_CANDIDATE_LINK.sub(replacement, str(page.html))))
        for page in pages
    ]
