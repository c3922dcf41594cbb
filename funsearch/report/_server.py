"""`funsearch ui`: the views on loopback, read-only."""

import contextlib
import hashlib
import re
import socketserver
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl

from funsearch.core import FunsearchError, UsageError
from funsearch.islands_db import Database, Row, queries
from funsearch.islands_db.views import exists, growth, origin, outcomes
from funsearch.report import _pareto, _programs, _scenes, _study
from funsearch.report._programs import Filter
from funsearch.report._replays import Recording, Replays
from funsearch.report._scenes import Pick
from funsearch.report._study import Study
from funsearch.report._views import Page, Views

# Any port, since an SSH tunnel may choose another. A rebound DNS name is what must be refused.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_ROUTE = re.compile(r"/(runs|trainings|candidates)/([0-9]{1,18})(?:/([a-z]+))?")
_KEPT_RECORDINGS = 20
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # the page itself holds the rest of the policy
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class _Missing(FunsearchError):
    pass


class _Site:
    """From an address to a page, one request at a time.

    Each has a connection of its own: one that stayed open would keep a search that ends from moving
    its last rows into the main file.
    """

    def __init__(self, db: Path, replays: int, spec: Path | None) -> None:
        self._db, self._count, self._spec = db, replays, spec
        with Database(db) as database:
            self._views, self._origin = Views(database, spec, live=True), origin(database)
        self._lock = threading.Lock()
        self._recording: tuple[str, Recording] | None = None  # one at a time, with its page's address
        self._recorded: dict[str, Recording] = {}
        self._recordings = 0

    def get(self, path: str, query: dict[str, str]) -> tuple[HTTPStatus, str]:
        with self._lock:
            version = ""
            try:
                with Database(self._db) as database:
                    database.freeze()
                    version = self._catch_up(database)
                    if path == "/version":
                        return HTTPStatus.OK, version
                    status, page = HTTPStatus.OK, self._page(database, path, query)
            except FunsearchError as error:
                known = {_Missing: HTTPStatus.NOT_FOUND, UsageError: HTTPStatus.BAD_REQUEST}
                status = known.get(type(error), HTTPStatus.SERVICE_UNAVAILABLE)
                page = self._views.message(status.phrase, str(error))
            return status, self._views.document([page], version)

    def close(self) -> None:
        with self._lock:
            if self._recording:
                self._recording[1].stop()

    def _catch_up(self, database: Database) -> str:
        """A version that changes whenever a page may: with new rows, a killed writer or new replays."""
        if (current := origin(database)) != self._origin:  # the file was replaced
            if self._recording:
                self._recording[1].stop()
            self._views, self._origin = Views(database, self._spec, live=True), current
            self._recording, self._recorded = None, {}
        self._views.database = database
        if self._recording and self._recording[1].replays:
            self._recorded[self._recording[0]], self._recording = self._recording[1], None
            self._recordings += 1
            for address in list(self._recorded)[:-_KEPT_RECORDINGS]:
                del self._recorded[address]
        facts = current, outcomes(database), growth(database), self._recordings
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    def _page(self, database: Database, path: str, query: dict[str, str]) -> Page:
        views = self._views
        if path in ("/", "/runs"):
            study = _study.latest(database) if path == "/" else None
            return views.overview(study) if study else views.index()
        if path == "/study":
            return views.all_tasks()
        route = _ROUTE.fullmatch(path)
        table, id, view = (route[1], int(route[2]), route[3]) if route else ("", 0, None)
        if not table or not exists(database, table, id):
            raise _Missing(f"There is nothing at {path}.")
        if table == "candidates" and view is None:
            row = queries.candidate(database, id)
            return views.candidate(_study.of_run(database, row["run"]), row)
        match table, view:
            case "runs", "programs":
                wanted = Filter.read(query)
                return views.programs(
                    _study.of_run(database, id), wanted, _programs.search(database, id, wanted)
                )
            case "runs", "family":
                return views.family(_study.of_run(database, id))
            case "runs", "pareto":
                study = _study.of_run(database, id)
                against = query.get("against", "length")
                return views.pareto(
                    study, _pareto.front(database, study.best, against) if study.best else None
                )
            case "runs" | "trainings", None | "generalization" | "behaviour":
                study = (_study.of_run if table == "runs" else _study.of_training)(database, id)
                if view == "behaviour":
                    return self._behaviour(database, study, Pick.read(query))
                return views.generalization(study) if view else views.overview(study)
        raise _Missing(f"There is nothing at {path}.")

    def _behaviour(self, database: Database, study: Study, pick: Pick) -> Page:
        players = _scenes.players(database, study, pick.candidate)
        wanted = _scenes.request(study, players, pick, self._db, self._count, self._spec)
        replays = (
            Replays(note=wanted) if isinstance(wanted, str) else self._replays(f"{study.path} {pick}", wanted)
        )
        return self._views.behaviour(study, players, pick, replays)

    def _replays(self, address: str, wanted: Row) -> Replays | None:
        """The last that were recorded for this page, while newer ones are on their way."""
        last = self._recorded.get(address)
        if last is None and self._recording and self._recording[0] != address:  # the reader has moved on
            self._recording[1].stop()
            self._recording = None
        if self._recording is None and (last is None or last.wanted != wanted):
            self._recording = address, Recording(wanted)
        return last.replays if last else None


class _Server(socketserver.ThreadingTCPServer):  # HTTPServer would look its own name up in the DNS
    allow_reuse_address = daemon_threads = True
    site: _Site


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # the browser has moved on
            super().handle()

    def do_GET(self) -> None:
        hosts, (path, _, query) = self.headers.get_all("Host", []), self.path.partition("?")
        if len(hosts) != 1 or not _LOOPBACK.fullmatch(hosts[0]):
            status, text = HTTPStatus.FORBIDDEN, "This viewer answers only as 127.0.0.1 or localhost.\n"
        else:
            status, text = self.server.site.get(path, dict(parse_qsl(query)))
        body = text.encode()
        kind = "html" if text.startswith("<!doctype") else "plain"
        self.send_response(status)
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        self.send_header("Content-Type", f"text/{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *arguments: object) -> None:
        pass


class Viewer:
    """A running server. Its address is `url`."""

    def __init__(self, db: Path, port: int, replays: int, spec: Path | None) -> None:
        with contextlib.ExitStack() as stack:
            site = stack.enter_context(contextlib.closing(_Site(db.resolve(), replays, spec)))
            try:
                server = stack.enter_context(_Server(("127.0.0.1", port), _Handler))
            except OSError as error:
                raise FunsearchError(
                    f"cannot listen on port {port}: {error.strerror}. Name another with --port, or 0 for any"
                ) from None
            server.site = site
            site.get("/", {})  # reads the latest run and compiles the templates before anyone waits for them
            threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
            stack.callback(server.shutdown)
            self._running = stack.pop_all()
        self.url = f"http://127.0.0.1:{server.server_address[1]}/"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<funsearch viewer at {self.url}>"

    def close(self) -> None:
        self._running.close()
