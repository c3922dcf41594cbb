"""A trained policy as a file that runs without funsearch."""

from funsearch.code.syntax import rename
from funsearch.core import FunsearchError
from funsearch.evaluation.standalone import with_agent
from funsearch.islands_db import Database, queries, trainings
from funsearch.learners.methods import load, spent


def export_source(database: Database, name: str) -> str:
    """The policy with an id such as `t12`, as an `Agent` class that has `reset()` and `act(obs)`."""
    row = trainings.policy(database, name)
    training = row["training"]
    trained = load(training["method"], row["data"])
    about = f"{row['id']}: {training['method']} on {training['spec_name']}, seed {row['seed']}"
    effort = f"trained for {spent(training['method'], training['steps'])}"
    heading = ", ".join(filter(None, [about, effort, trained.remark])) + ". Needs only NumPy."
    escaped = heading.encode("unicode_escape").decode().replace('"', r"\"")
    if trained.source:
        return f'"""{escaped}"""\n\n{trained.source()}'
    if not trained.program:
        raise FunsearchError(f"{training['method']} gives its policies no `source` or `program` to export")
    spec = queries.spec(database, training["spec"])
    function = spec["function"] if spec["interface"] == "step" else "policy"
    program = rename(trained.program, {"policy": function})
    code, _ = with_agent(program, function, spec["observation_names"])
    own = "".join(f"# {line}".rstrip() + "\n" for line in trained.text.splitlines())
    return f'"""{escaped}"""\n\n{own}\n\n{code}'
