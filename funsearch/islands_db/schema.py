"""The schema, which is public (docs/database.md).

Migrations are recorded by name. Once released, one is never edited or renamed: add another.
"""

import hashlib
from pathlib import Path

import sqlite_utils

from funsearch.core import FunsearchError

APPLICATION_ID = 0x46554E53  # "FUNS", in the file's header

migrations = sqlite_utils.Migrations("funsearch")

_SEARCHES = """
create table specs (
    id integer primary key,
    name text not null,
    path text not null,
    digest text not null,
    options text not null,
    text text not null,
    function text not null,
    interface text not null,
    observation_names text,
    prelude text not null
);
create table runs (
    id integer primary key,
    spec integer not null references specs,
    sampler text not null,
    strategy text not null,
    settings text not null,
    identity text not null,
    inputs text,
    isolation text not null,
    state text not null,
    message text not null default '',
    started text not null,
    seconds real not null default 0,
    version text not null
);
create table prompts (
    id integer primary key,
    run integer not null references runs,
    first_sample integer not null,
    samples integer not null,
    basis integer not null,
    island integer not null,
    kind text not null,
    sampler text not null,
    parents text not null,
    notes text not null,
    text text not null,
    unique (run, first_sample)
);
create table replies (
    id integer primary key,
    run integer not null references runs,
    sample integer not null,
    content text not null,
    finish_reason text not null,
    reasoning text not null,
    prompt_tokens integer not null,
    completion_tokens integer not null,
    cost real not null,
    seconds real not null,
    unique (run, sample)
);
create table attempts (
    id integer primary key,
    run integer not null references runs,
    sample integer not null,
    island integer,
    origin text not null,
    sampler text not null,
    kind text not null,
    status text not null,
    score real,
    measure real,
    length integer not null,
    duplicate_of integer references attempts,
    prompt integer references prompts,
    tokens integer not null,
    evaluations integer not null,
    fuel integer not null,
    steps integer not null,
    cpu_seconds real not null,
    elapsed real not null,
    hash text,
    source text,
    error text not null,
    feedback text not null,
    output text not null,
    metrics text not null,
    scores text,
    fitnesses text,
    check ((status = 'ok') = (score is not null))
);
create unique index attempts_by_sample on attempts (run, sample) where sample > 0;
create index attempts_by_run on attempts (run);
create index attempts_by_score on attempts (run, score desc, length);
create index attempts_by_status on attempts (run, status, sample);
create table parents (
    child integer not null references attempts,
    position integer not null,
    parent integer not null references attempts,
    primary key (child, position)
) without rowid;
create index parents_by_parent on parents (parent);
create table events (
    id integer primary key,
    run integer not null references runs,
    sample integer not null,
    kind text not null,
    message text not null,
    data text not null
);
create table results (
    policy text not null,
    digest text not null,
    split text not null,
    status text not null,
    score real,
    ci_low real,
    ci_high real,
    episodes integer not null,
    scores text not null,
    metrics text not null,
    details text not null,
    error text not null,
    primary key (policy, digest, split)
);
create view candidates as
select a.id, a.run, a.sample, a.island, a.origin, a.sampler, a.kind, a.status, a.score, a.measure,
    a.length, a.duplicate_of, a.tokens, r.cost, a.evaluations, a.fuel, a.steps, a.cpu_seconds, a.elapsed,
    coalesce(p.parents, '[]') as parents, a.source, a.error, a.feedback, a.output, a.metrics,
    coalesce(a.scores, o.scores) as scores,
    coalesce(a.fitnesses, a.scores, o.fitnesses, o.scores) as fitnesses,
    nullif(p.text, '') as prompt, r.content as reply, r.reasoning, r.finish_reason
from attempts a
left join attempts o on o.id = a.duplicate_of
left join prompts p on p.id = a.prompt
left join replies r on r.run = a.run and r.sample = a.sample
"""

_TRAININGS = """
create table trainings (
    id integer primary key,
    spec integer not null references specs,
    task text not null,
    method text not null,
    settings text not null,
    first_seed integer not null,
    seeds integer not null,
    budget integer not null,
    steps integer not null default 0,
    cpu_seconds real not null default 0,
    started text not null,
    version text not null
);
create table checkpoints (
    training integer primary key references trainings,
    data blob not null
);
create table curves (
    training integer not null references trainings,
    seed integer not null,
    steps integer not null,
    mean_return real not null,
    primary key (training, seed, steps)
) without rowid;
create table trained (
    id integer primary key,
    training integer not null references trainings,
    seed integer not null,
    data blob not null,
    unique (training, seed)
)
"""

_FORMAT_2 = """
alter table runs add column uid text not null default '';
alter table runs add column label text not null default '';
alter table trainings add column uid text not null default '';
alter table trainings add column label text not null default '';
alter table attempts add column dropped integer not null default 0;
alter table attempts add column reads_clock integer not null default 0;
alter table attempts add column trace text not null default '';
alter table attempts add column round integer not null default 0;
alter table prompts add column evaluations integer not null default 0;
update prompts set evaluations = cast(notes as integer) where kind = 'simplify';
alter table replies add column reasoning_tokens integer not null default 0;
update attempts set dropped = 1 where status = 'ok' and error != '';
alter table specs add column identity text;
alter table specs add column solved real;
update specs set solved = 1 where name in (
    'stair_climber', 'maze', 'top_off', 'four_corner', 'harvester', 'sparse_maze', 'deep_maze', 'parking',
    'nested_tasks'
);
alter table runs add column data text;
alter table trainings add column data text;
create table new_results (
    policy text not null,
    digest text not null,
    split text not null,
    status text not null,
    score real,
    ci_low real,
    ci_high real,
    episodes integer not null,
    scores text not null,
    metrics text not null,
    details text not null,
    error text not null,
    key text not null default '',
    data text not null default '{}',
    reads_clock integer not null default 0,
    primary key (policy, digest, split, key, data)
);
insert into new_results select *, '', '{}', 0 from results order by rowid;
drop table results;
alter table new_results rename to results;
create table steering (
    id integer primary key,
    run integer not null references runs,
    kind text not null check (kind in ('hint', 'program')),
    text text not null,
    label text not null,
    added text not null,
    sample integer,
    candidate integer references attempts
);
create index steering_by_run on steering (run);
create index events_by_run on events (run, kind);
create table files (
    id integer primary key,
    hash text not null unique,
    path text not null,
    text text not null
);
create table program_files (
    attempt integer not null references attempts,
    position integer not null,
    file integer not null references files,
    primary key (attempt, position)
) without rowid;
drop view candidates;
create view candidates as
select a.id, a.run, a.sample, a.island, a.origin, a.sampler, a.kind, a.status, a.score, a.measure,
    a.length, a.duplicate_of, a.tokens, r.cost, a.evaluations, a.fuel, a.steps, a.cpu_seconds, a.elapsed,
    coalesce(p.parents, (select json_group_array(parent) from parents where child = a.id)) as parents,
    coalesce(a.source, (select group_concat(part, '') from (
        select '==> funsearch file: ' || f.path || ' <==' || char(10) || f.text || char(10) as part
        from program_files pf join files f on f.id = pf.file where pf.attempt = a.id order by pf.position
    ))) as source,
    a.error, a.feedback, a.output, a.metrics,
    coalesce(a.scores, o.scores) as scores,
    coalesce(a.fitnesses, a.scores, o.fitnesses, o.scores) as fitnesses,
    nullif(p.text, '') as prompt, r.content as reply, r.reasoning, r.finish_reason,
    a.dropped, a.reads_clock, a.trace, a.round
from attempts a
left join attempts o on o.id = a.duplicate_of
left join prompts p on p.id = a.prompt
left join replies r on r.run = a.run and r.sample = a.sample
"""


def is_current(db: sqlite_utils.Database, path: Path) -> bool:
    """Whether a database has every migration. Raises `FunsearchError` if it is not ours, or is too new."""
    owner, version, tables = db.execute(
        """select (select * from pragma_application_id), (select * from pragma_user_version),
        (select count(*) from sqlite_master)"""  # in one query, since another process may be creating it
    ).fetchone()
    if owner != APPLICATION_ID and (owner or tables):
        raise FunsearchError(f"{path} is not a funsearch database. It was left untouched: use another --db")
    with sqlite_utils.Database(memory=True, execute_plugins=False) as empty:
        known = {migration.name for migration in migrations.pending(empty)}
    table = migrations.migrations_table
    applied = {name for (name,) in db.execute(f"select name from {table}")} if db[table].exists() else set()
    if applied - known or version > len(known):
        raise FunsearchError(f"{path} was written by a newer funsearch. Upgrade funsearch to open it")
    return applied == known


def upgrade(db: sqlite_utils.Database) -> None:
    """Apply the missing migrations. Call it inside a transaction."""
    db.execute(f"pragma application_id = {APPLICATION_ID}")
    migrations.apply(db)
    db.execute(f"pragma user_version = {len(migrations.applied(db))}")


def _execute_all(db: sqlite_utils.Database, script: str) -> None:
    """Run each statement; `executescript` would commit, and so split a migration's transaction."""
    for statement in script.split(";"):
        db.execute(statement)


@migrations()
def searches(db: sqlite_utils.Database) -> None:
    _execute_all(db, _SEARCHES)


@migrations()
def trainings(db: sqlite_utils.Database) -> None:
    _execute_all(db, _TRAININGS)


@migrations()
def format_2(db: sqlite_utils.Database) -> None:
    _execute_all(db, _FORMAT_2)
    # Every copy of a file must derive the same ids, and no other file. Its creation time has microseconds.
    created = migrations.applied(db)[0].applied_at
    for table, what in (("runs", "t.identity"), ("trainings", "task || method || settings || first_seed")):
        sql = f"select t.id, started, digest, {what} from {table} t join specs on specs.id = t.spec"
        for row in db.execute(sql).fetchall():
            uid = hashlib.sha256(" ".join(map(str, [created, *row])).encode()).hexdigest()[:32]
            db.execute(f"update {table} set uid = ? where id = ?", [uid, row[0]])
        db.execute(f"create unique index {table}_by_uid on {table} (uid)")
