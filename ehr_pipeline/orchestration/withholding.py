"""What Dagster is told: metadata and errors. Sensitive records are kept out, since its storage may be elsewhere."""

import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any, TypeVar, cast

import dagster as dg

from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.orchestration.resource import explained
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError

F = TypeVar("F", bound=Callable[..., Any])

_LONGEST_VALUE = 200
_OUR_OWN_WORDS = {
    "by_category",
    "categories",
    "choice",
    "cost_usd",
    "decision",
    "decisions",
    "format",
    "judges",
    "not_asked",
    "note",
    "outcomes",
    "path",
    "profile",
    "schema",
    "why",
}
"""Facts that can hold nothing of a patient. Any other is shown only if it is a number, so a new one is safe."""


class WithheldFailure(dg.Failure):
    """What Dagster is told in place of an error. The error is no cause of it, or Dagster would store that too."""

    def __init__(self, pipeline: Pipeline, error: BaseException) -> None:
        failure = error if isinstance(error, dg.Failure) else dg.Failure()
        self.error = failure.__cause__ or error
        super().__init__(told(pipeline, self.error), failure.metadata, failure.allow_retries)


def told(pipeline: Pipeline, error: BaseException) -> str:
    """An error as Dagster may show it. One that could quote a record is put into a file of the workspace."""
    if not pipeline.withholds_records or (isinstance(error, EhrError) and not error.may_quote_records):
        return str(error)
    text = f"{error}\n" if isinstance(error, EhrError | dg.Failure) else "".join(traceback.format_exception(error))
    summary = f"{type(error).__name__}. The records are sensitive, so its message is not shown here."
    with suppress(OSError):
        path = pipeline.settings.workspace.folder("withheld") / f"{digest(text)[:12]}.txt"
        path.write_text(text, encoding="utf-8", errors="replace")
        return f"{summary} It is in {path}."
    return summary


@contextmanager
def withheld_errors(pipeline: Pipeline) -> Iterator[None]:
    """Raise a step's error as `explained` does and, on sensitive records, without its message."""
    try:
        with explained():
            yield
    except Exception as error:
        if not pipeline.withholds_records or isinstance(error.__cause__, KeyboardInterrupt):
            raise
        raise WithheldFailure(pipeline, error) from None


def withholding(compute: F) -> F:
    """Run an asset, a check or an op under `withheld_errors`."""

    @wraps(compute)
    def compute_and_withhold(*arguments: Any, pipeline: Pipeline, **others: Any) -> Any:
        with withheld_errors(pipeline):
            return compute(*arguments, pipeline=pipeline, **others)

    return cast(F, compute_and_withhold)


def made(pipeline: Pipeline, version: str, **facts: Any) -> dg.MaterializeResult:
    return dg.MaterializeResult(data_version=dg.DataVersion(version), metadata=shown(pipeline, facts))


def shown(pipeline: Pipeline, facts: Mapping[str, Any]) -> dict[str, Any]:
    """Our facts as Dagster's metadata. All metadata goes through here, and loses what could tell of a patient."""
    if pipeline.withholds_records:
        facts = {name: fact for name, fact in facts.items() if name in _OUR_OWN_WORDS or isinstance(fact, int | float)}
    return {name: _table(fact) if _is_rows(fact) else fact for name, fact in facts.items()}


def _is_rows(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _table(rows: list[dict[str, Any]]) -> dg.MetadataValue:
    """The UI shows a table's values as text, and never reads them as Markdown."""
    records = [dg.TableRecord({name: str(value)[:_LONGEST_VALUE] for name, value in row.items()}) for row in rows]
    return dg.MetadataValue.table(records)
