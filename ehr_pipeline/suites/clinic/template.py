"""A template of the clinic suite: its wordings, its gold query, and the rule that its reference solutions apply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product
from statistics import fmean
from typing import Any, Literal

from ehr_pipeline.questions.question import Form, Value
from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.suites.clinic.reading.chart import Chart
from ehr_pipeline.suites.clinic.value_sets import CLASS_OF, SCALES

OBSTACLES = ("patient", "words", "held-out-words", "time", "absence", "steps", "untidy", "notes")

Total = Literal["count", "names", "sum", "mean", "percent"]


def each(**values: Sequence[object]) -> tuple[Parameters, ...]:
    """Every combination of these parameters' values."""
    return tuple(dict(zip(values, chosen, strict=True)) for chosen in product(*values.values()))


def pairs(first: str, second: str, *values: tuple[object, object]) -> tuple[Parameters, ...]:
    """Just these values of two parameters."""
    return tuple({first: a, second: b} for a, b in values)


@dataclass(frozen=True, kw_only=True)
class Template:
    name: str
    category: str
    """Its chief obstacle."""
    form: Form
    wordings: tuple[str, ...]
    """`{patient}` or `{clinic}` says who is meant. The name of a value set, or of a parameter that holds one, gives one
    of its terms, and with `a_` before it also an article."""
    rule: str = ""
    """What follows every wording, so that there is one defensible answer."""
    over: tuple[Parameters, ...] = ({},)
    reads: str
    """The subjects that the answer rests on, or the parameters that hold them."""
    gold: str
    """DuckDB, over the tables of `truth` and `asked`, which has a numbered row `n` for each patient and choice of
    parameters. It gives `n`, `answer` and the supporting `ids`."""
    solve: Callable[[Chart, Parameters], Any]
    """The same answer, from one patient's chart as a reference solution has read it."""
    total: Total | None = None
    """For a question about a clinic, how its patients' answers are put together. A null answer is left out."""
    plainly: dict[str, str] = field(default_factory=dict)
    """The obstacles that each of its questions holds, with the sentences that take them away."""
    lacking: str | None = None
    """The obstacle of a question that has no answer, if the template asks such questions."""
    only_of: str = ""
    """DuckDB, for the ids of the only patients of whom it can be asked."""
    labels: tuple[str, ...] = ()
    tolerance: float | None = None
    """How far off a number may be. Left out, it is the test's."""

    def subjects(self, parameters: Parameters) -> list[str]:
        named = (parameters.get(word, word) for word in self.reads.split())
        return list(dict.fromkeys(CLASS_OF.get(name, name) for name in named))

    def allowed_error(self, parameters: Parameters) -> float | None:
        if self.form != "number" or self.tolerance is not None:
            return self.tolerance
        return SCALES[parameters["test"]].tolerance / (3 if self.total else 1)

    def typed(self, value: Any) -> Value:
        """One spelling for an answer. Where nothing was found, a list is empty and any other answer is lacking."""
        if self.form == "list":
            return sorted(set(value or ()))
        if value is None:
            return 0 if self.form == "count" and not self.lacking else None
        if self.form == "number":
            return round(float(value), 4)
        return int(value) if self.form == "count" else str(value)

    def conclude(self, charts: Sequence[Chart], parameters: Parameters) -> Value:
        """The reference's answer, from the chart of the one patient or those of the clinic's patients."""
        answers = [self.solve(chart, parameters) for chart in charts]
        given = [answer for answer in answers if answer is not None]
        match self.total:
            case None:
                return self.typed(answers[0])
            case "names":
                return self.typed([chart.name for chart, answer in zip(charts, answers, strict=True) if answer])
            case "count" | "sum":
                return self.typed(sum(given))
        return self.typed(fmean(given) * (100 if self.total == "percent" else 1) if given else None)
