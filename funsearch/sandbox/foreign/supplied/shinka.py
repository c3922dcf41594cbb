"""What an evaluator finds as `shinka.core` and `shinka.core.wrap_eval`."""

import importlib.util
import json
import math
import statistics
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

__all__ = ["load_program", "run_shinka_eval", "save_json_results"]

Metrics = dict[str, Any]


def load_program(program_path: str) -> ModuleType:
    found = importlib.util.spec_from_file_location("program", program_path)
    if found is None or found.loader is None:
        raise ImportError(f"{program_path} is not a Python file")
    program = importlib.util.module_from_spec(found)
    found.loader.exec_module(program)
    return program


def save_json_results(
    results_dir: str, metrics: Metrics, correct: bool, error: str | None = None, verbose: bool = True
) -> None:
    """Nothing is printed, however `verbose`."""
    Path(results_dir).mkdir(parents=True, exist_ok=True)
    for name, content in (("metrics", metrics), ("correct", {"correct": correct, "error": error})):
        text = json.dumps(
            content, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
        )
        Path(results_dir, f"{name}.json").write_text(text)


def run_shinka_eval(
    program_path: str,
    results_dir: str,
    experiment_fn_name: str,
    num_runs: int,
    get_experiment_kwargs: Callable[[int], dict[str, Any]] | None = None,
    aggregate_metrics_fn: Callable[[list[Any]], Metrics] | None = None,
    validate_fn: Callable[[Any], tuple[bool, str | None]] | None = None,
    plotting_fn: object = None,
    default_metrics_on_error: Metrics | None = None,
    **shortcuts: object,
) -> tuple[Metrics, bool, str | None]:
    """Every run is made, one after another: plots, early stopping and parallel runs are left out."""
    results, seconds, complaints = [], [], []
    try:
        experiment = getattr(load_program(program_path), experiment_fn_name)
        for run in range(num_runs):
            keywords = get_experiment_kwargs(run) if get_experiment_kwargs else {"seed": run + 1}
            started = time.perf_counter()
            results.append(experiment(**keywords))
            seconds.append(time.perf_counter() - started)
            is_valid, complaint = validate_fn(results[-1]) if validate_fn else (True, None)
            complaints += [] if is_valid else [complaint or "no reason was given"]
        counted: Metrics = {"num_successful_runs": num_runs}
        metrics = aggregate_metrics_fn(results) if aggregate_metrics_fn else counted
        metrics.pop("extra_data", None)
        metrics |= {
            "execution_time_mean": statistics.fmean(seconds or [0]),
            "execution_time_std": statistics.pstdev(seconds or [0]),
        }
        if validate_fn:
            metrics |= {"num_valid_runs": num_runs - len(complaints), "num_invalid_runs": len(complaints)}
            metrics["all_validation_errors"] = list(dict.fromkeys(complaints))
        if not math.isfinite(metrics.get("combined_score", 0)):
            complaints.append(f"combined_score is {metrics['combined_score']}")
        error = f"Validation failed: {complaints[0]}" if complaints else None
    except Exception as failure:  # the candidate's, or the evaluator's on what the candidate returned
        metrics = {"combined_score": 0.0} | (default_metrics_on_error or {})
        lines = [
            each.lineno
            for each in traceback.extract_tb(failure.__traceback__)
            if each.filename == str(program_path)
        ]
        error = f"{f'line {lines[-1]}: ' if lines else ''}{type(failure).__name__}: {failure}"
    save_json_results(results_dir, metrics, error is None, error)
    return metrics, error is None, error
