"""The views, from one set of templates for the file and the server. Only their links differ."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from funsearch import __version__
from funsearch.code.files import split_files
from funsearch.compare import Comparison, Grid, compare
from funsearch.compare.tables import tables
from funsearch.core import FunsearchError, Status
from funsearch.evaluation import measure
from funsearch.evaluation.results import results_as_run
from funsearch.evaluation.seeds import is_solved
from funsearch.evaluation.trusted import trusted_spec
from funsearch.islands_db import Database, Row, queries, steering, trainings, views
from funsearch.islands_db.provenance import samplers
from funsearch.learners.methods import unit_of
from funsearch.report import (
    _charts,
    _commands,
    _family,
    _generalization,
    _history,
    _metrics,
    _pareto,
    _programs,
    _scenes,
    _tasks,
    _text,
    _verdict,
)
from funsearch.report._history import History
from funsearch.report._programs import Filter, Listing
from funsearch.report._replays import Replays
from funsearch.report._scenes import Pick, Player
from funsearch.report._study import Study
from funsearch.util.text import visible

_TEMPLATES = Path(__file__).parent / "templates"
_SCRIPTS = ("common.js", "replays.js", "charts.js", "file.js", "live.js")
_STYLE = (_TEMPLATES / "style.css").read_text("utf-8") + _charts.THEME
_SCRIPT = "\n".join((_TEMPLATES / name).read_text("utf-8") for name in _SCRIPTS)
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
_POLICY = (
    f"default-src 'none'; script-src 'sha256-{_SCRIPT_HASH}'; style-src 'unsafe-inline'; img-src data:;"
    " connect-src 'self'; form-action 'self'; base-uri 'none'"
)
_CHILDREN = 20


@dataclass(frozen=True)
class Page:
    path: str
    title: str
    html: Markup


class Views:
    """Not for several threads at once. `live` is for the server; `spec` is a file that the user trusts."""

    def __init__(self, database: Database, spec: Path | None, *, live: bool) -> None:
        self.database, self._spec, self._live = database, spec, live
        self._histories: dict[int, History] = {}
        self._comparisons: dict[int, tuple[Row | None, Comparison | None, str]] = {}
        self._table: tuple[Row | None, Grid | None, list[str]] | None = None
        self._jinja = jinja2.Environment(
            loader=jinja2.FileSystemLoader(_TEMPLATES),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
            finalize=lambda value: visible(value) if type(value) is str else value,
        )
        filters = (
            *(_text.number, _text.score, _text.duration, _text.counted, _text.maker, _text.highlighted),
            *(_text.files_of, _text.name_of, _text.spent, samplers, unit_of, is_solved),
        )
        self._jinja.filters |= {each.__name__: each for each in filters} | {"bars": _bars}
        self._jinja.globals |= {"live": live, "link": self._link, "database": database.path.name}
        self._jinja.globals |= {
            "commands": _commands.Commands(database.path, spec),
            "palette": _charts.PALETTE,
        }

    def document(self, pages: Sequence[Page], version: str = "") -> str:
        """`version` is what the server said of the database when these pages were made."""
        assets = {"style": Markup(_STYLE), "script": Markup(_SCRIPT), "policy": _POLICY}
        template = self._jinja.get_template("document.html")
        return template.render(pages=pages, version=version, funsearch=__version__, **assets)

    def history(self, run: int) -> History:
        history = self._histories.setdefault(run, History(run))
        history.update(self.database)
        return history

    def index(self, study: Study | None = None) -> Page:
        runs = [views.with_testing(self.database, run) for run in queries.runs(self.database)]
        trained = trainings.trainings(self.database)
        for run in runs:
            best = queries.best(self.database, run["id"])
            run["results"] = results_as_run(self.database, best[0]["id"], run["spec_id"]) if best else {}
        return self._page("index", "runs", "All runs", study, runs=runs[::-1], trainings=trained[::-1])

    def overview(self, study: Study) -> Page:
        comparison, why_not = self._comparison(study)
        facts: dict[str, Any] = {}
        if study.run:
            history, events = self.history(study.run["id"]), views.events(self.database, study.run["id"])
            steered = steering.events(self.database, study.run["id"])
            in_effect = [each["sample"] for each in steered if each["sample"] is not None]
            facts = {
                "seed": self._seed(study),
                "history": history,
                "progress": _history.progress(history, in_effect),
                "islands": _history.islands(history, events),
                "events": events,
                "steering": steered,
                "failures": history.failures(self.database),
                "metrics": _metrics.summarize(self.database, study),
            }
        else:
            facts = {"synthesized": _programs.synthesized(self.database, study.baselines[0])}
        facts |= {
            "verdict": _verdict.verdict(study, comparison),
            "comparison": comparison,
            "why_not": why_not,
        }
        return self._page("overview", study.path, "Overview", study, **facts)

    def programs(self, study: Study, wanted: Filter, listing: Listing, left_out: str = "") -> Page:
        facts: Row = {"wanted": wanted, "listing": listing, "left_out": left_out, "sorts": views.SORTS}
        facts["statuses"] = [(status.value, status.value) for status in Status]
        return self._page("programs", f"{study.path}/programs", "Programs", study, **facts)

    def family(self, study: Study) -> Page:
        family = _family.family(self.database, study.best["id"]) if study.best else None
        return self._page("family", f"{study.path}/family", "Family tree", study, family=family)

    def pareto(self, study: Study, front: _pareto.Front | None) -> Page:
        return self._page("pareto", f"{study.path}/pareto", "Pareto front", study, front=front)

    def candidate(self, study: Study, row: Row) -> Page:
        database = self.database
        parents = views.summaries(database, row["parents"][::-1])
        for parent in parents if row["source"] else ():
            parent["diff"] = _text.diff(views.source(database, parent["id"]), row["source"])
        children = views.children(database, row["id"])
        results = measure.named_splits(results_as_run(database, row["id"], study.spec["id"]))
        facts = {
            "row": row,
            "seed": self._seed(study),
            "parents": parents,
            "children": children[:_CHILDREN],
            "offspring": len(children),
            "results": {
                name: {**each, **measure.summary(each, study.spec["solved"])}
                for name, each in results.items()
            },
        }
        return self._page("candidate", f"candidates/{row['id']}", f"Candidate {row['id']}", study, **facts)

    def generalization(self, study: Study) -> Page:
        runs, (comparison, why_not) = _generalization.runs(self.database, study), self._comparison(study)
        curves = [
            *_generalization.searches(study, runs, self.history),
            *_generalization.learning(self.database, study),
        ]
        policy = study.best["id"] if study.best else None
        if not study.run and study.baselines[0].policies:
            policy = study.baselines[0].policies[0].id
        probe = None if policy is None else _scenes.probe_of(self.database, study, policy)
        facts = {
            "policy": policy,
            "keywords": _commands.keywords(study.spec),
            "probe": probe,
            "edges": list(_generalization.edges(probe)) if probe else [],
            "runs": runs,
            "by_size": _generalization.by_size(study, runs),
            "memory": _generalization.memory(study, runs),
            "curves": [chart for chart in curves if chart],
            "splits": _verdict.in_order(
                name for run in runs for name in measure.named_splits(run["results"])
            ),
            "tables": tables(comparison)[1:] if comparison else (),
            "notes": comparison["notes"] if comparison else [why_not] if why_not else [],
        }
        return self._page("generalization", f"{study.path}/generalization", "Generalization", study, **facts)

    def behaviour(self, study: Study, players: Sequence[Player], pick: Pick, replays: Replays | None) -> Page:
        """`replays` is None while they are being recorded."""
        facts: Row = {"pick": pick, "replays": replays, "player": None}
        if players and study.is_policy:
            solved, results = study.spec["solved"], players[0].splits
            failed = {
                name: sum(not is_solved(score, solved) for score in row["scores"])
                for name, row in results.items()
                if solved is not None
            }
            facts |= {"player": players[0], "failed": failed}
        return self._page("behaviour", f"{study.path}/behaviour", "Behaviour", study, **facts)

    def all_tasks(self, study: Study | None = None) -> Page:
        state = views.outcomes(self.database)
        if self._table is None or self._table[0] != state:
            self._table = state, *_tasks.table(self.database, self._spec)
        _, grid, notes = self._table
        facts: Row = {"notes": notes, "tables": tables(grid) if grid else []}
        facts["curves"] = list(_tasks.curves(grid, self.history)) if grid else []
        return self._page("study", "study", "Study", study, **facts)

    def message(self, title: str, text: str) -> Page:
        return self._page("message", "message", title, None, text=text)

    def _page(self, view: str, path: str, title: str, study: Study | None, **facts: Any) -> Page:
        facts["has_study"] = view != "message" and bool(views.labelled_specs(self.database))
        html = self._jinja.get_template(f"{view}.html").render(view=view, title=title, study=study, **facts)
        return Page(path, f"{title} · {study.spec['name']}" if study else title, Markup(html))

    def _link(self, path: str, query: Mapping[str, Any] | None = None) -> Markup:
        """An anchor's attributes. In the file, the script adds the query to the address."""
        encoded = urlencode(query or {})
        if self._live:
            return Markup('href="/{}"').format(f"{path}?{encoded}" if encoded else path)
        return Markup('href="#{}" data-query="{}"' if encoded else 'href="#{}"').format(path, encoded)

    def _seed(self, study: Study) -> str:
        """The run's seed program if it has several files, since pages then say which of them have changed."""
        if not (study.run and study.best and split_files(study.best["source"])):
            return ""
        return str(views.seed_program(self.database, study.run["id"])["source"])

    def _comparison(self, study: Study) -> tuple[Comparison | None, str]:
        """What `funsearch compare` says, or else why it cannot. A run that stands alone needs no spec."""
        if not (study.others or study.baselines):
            return None, ""
        state, key = views.outcomes(self.database), study.spec["id"]
        if key not in self._comparisons or self._comparisons[key][0] != state:
            try:
                spec = trusted_spec(study.spec, self._spec)
                self._comparisons[key] = (
                    state,
                    compare(spec.path, db=self.database.path, options=spec.options, read_only=True),
                    "",
                )
            except FunsearchError as error:
                cause = (
                    str(error).partition("\n")[0].replace(str(self.database.path), self.database.path.name)
                )
                self._comparisons[key] = (
                    state,
                    None,
                    f"Runs are not pooled or tested for differences: {cause}",
                )
        return self._comparisons[key][1:]


def _bars(scores: Sequence[float]) -> str:
    """An SVG path with one bar for each instance, in a box 100 high. The scale holds 0 and 1."""
    low, high = min(0, *scores) / 2, max(1, *scores) / 2  # halves, so that no difference overflows
    heights = (round((each / 2 - low) / (high - low) * 100) for each in scores)
    return "".join(f"M{i} 100v-{height}" for i, height in enumerate(heights) if height)
