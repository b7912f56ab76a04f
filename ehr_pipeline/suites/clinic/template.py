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
    """Only the listed combinations of two parameters' values."""
    return tuple({first: a, second: b} for a, b in values)


@dataclass(frozen=True, kw_only=True)
class Template:
    """One kind of question of the clinic suite."""

    name: str
    category: str
    """The template's chief obstacle, which is one of `OBSTACLES`."""
    form: Form
    wordings: tuple[str, ...]
    """`{patient}` or `{clinic}` says who is meant. The name of a value set, or of a parameter that holds one, gives one
    of its terms, and with `a_` before it also an article."""
    rule: str = ""
    """What follows every wording, so that there is one defensible answer."""
    over: tuple[Parameters, ...] = ({},)
    """The choices of parameters with which it can be asked."""
    reads: str
    """The subjects that the answer rests on, or the parameters that hold them, with spaces between."""
    gold: str
    """A DuckDB query over the tables of `truth` and over `asked`, which has a numbered row `n` for each patient and
    choice of parameters. It gives `n`, `answer` and the supporting `ids`."""
    solve: Callable[[Chart, Parameters], Any]
    """The rule that gives the same answer from one patient's chart, as a reference solution has read it."""
    total: Total | None = None
    """For a question about a clinic, how its patients' answers are put together. A null answer is left out."""
    is_audit: bool = False
    """Whether its answer rests on so many notes that errors add up. Such a template gives more questions."""
    plainly: dict[str, str] = field(default_factory=dict)
    """The obstacles that each of its questions holds, with the sentences that take them away."""
    lacking: str | None = None
    """The obstacle of a question that has no answer, if the template asks such questions."""
    only_of: str = ""
    """A DuckDB query for the ids of the only patients of whom it can be asked."""
    labels: tuple[str, ...] = ()
    tolerance: float | None = None
    """How far off a number may be. If it is left out, the tolerance of the question's test applies."""

    def subjects(self, parameters: Parameters) -> list[str]:
        """The value sets and kinds of encounter that a question rests on. An ingredient counts as its class."""
        named = (parameters.get(word, word) for word in self.reads.split())
        return list(dict.fromkeys(CLASS_OF.get(name, name) for name in named))

    def allowed_error(self, parameters: Parameters) -> float | None:
        """How far off a question's number may be. A clinic's mean must come three times as close as one result."""
        if self.form != "number" or self.tolerance is not None:
            return self.tolerance
        return SCALES[parameters["test"]].tolerance / (3 if self.total else 1)

    def typed(self, value: Any) -> Value:
        """An answer in the one spelling of its form.

        Where nothing was found, a list is empty, a count is 0 unless the template has `lacking`, and all else is None.
        """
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
        if not given:
            return self.typed(None)
        return self.typed(100 * fmean(given) if self.total == "percent" else fmean(given))
