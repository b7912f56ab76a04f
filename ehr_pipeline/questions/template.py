"""A template: wordings, a gold query and three reference solutions, all over the same parameters."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ehr_pipeline.questions.question import Call, Form, Solution, Value
from ehr_pipeline.terminology.words import untagged
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.quoting import cypher_string, sql_string

Language = Literal["tools", "sql", "cypher"]
Parameters = dict[str, Any]
NamedRows = list[dict[str, Any]]
"""The rows of a tool's reply, each by its columns' names."""


@dataclass(frozen=True)
class Need:
    """A precondition on the data. Without it the template is not asked."""

    lack: str
    """Why the template is not asked of data that lacks it, as the end of a sentence."""
    query: str
    """A DuckDB query over `gold.cohorts`, which gives a row if the data has what is needed."""


@dataclass(frozen=True)
class Caveat:
    """A sentence that settles what untidy records leave open. It follows the rule."""

    text: str
    query: str = "SELECT true"
    """A DuckDB query over `gold.cohorts`, which gives a row if the data calls for the sentence."""
    instead_of: str = ""
    """A sentence of the rule that means nothing of such data, and is then not said."""


@dataclass(frozen=True, kw_only=True)
class Template:
    """One kind of question of the ehr, the clinic or the biomed suite."""

    name: str
    form: Form
    wordings: tuple[str, ...]
    """The ways to ask it, with a line for each turn. Its suite fills `{patient}`, `{drug}` and the like."""
    plain: str = ""
    """The wording of its plain twin, where that is not the question's own."""
    rule: str = ""
    """What follows every wording: definitions, thresholds and the tie rule."""
    choices: tuple[str, ...] = ()
    needs: tuple[Need, ...] = ()
    caveats: tuple[Caveat, ...] = ()
    defaults: tuple[tuple[str, Any], ...] = ()
    """Parameters with their usual values. A question holds one, and has it in its id, only where it has another."""
    gold: str
    """A DuckDB query over `working_tables`, with a row for each candidate: its parameters, `answer` and `ids`."""
    candidates: str | None = None
    """Where the answer depends on the tier, a query for a row of parameters for each candidate. `gold` then runs on
    each tier for each chosen one, with its parameters as `$name`."""
    sql: str = ""
    cypher: str
    """`sql` and `cypher` are each the query of one tool call, with parameters as `$name` and a column `answer`."""
    conclude: Callable[[NamedRows, Parameters], Value] | None = None
    """Where the queries fetch facts and no `answer`, the rule that is applied to their rows."""
    tools: Callable[[Parameters], Solution] | None
    """The solution through the curated tools, or None where they cannot express the question."""
    may_be_empty: bool = False
    """Whether "none" can be the right answer. Otherwise an empty list means that the records cannot answer."""
    tolerance: float | None = None
    difficulty: str | None = None
    graphs: tuple[str, ...] = ()
    expected_tools: tuple[str, ...] = ()

    def lack(self, has_row: Callable[[str], bool]) -> str | None:
        """Why the data cannot support the template, or None if it can."""
        return next((need.lack for need in self.needs if not has_row(need.query)), None)

    def solve(self, parameters: Parameters, language: Language) -> Solution | None:
        """The reference solution in one language, or None if that cannot express the question."""
        parameters = {"unit": ""} | dict(self.defaults) | parameters
        if language == "sql":
            return self._through_query("run_sql", self.sql, sql_string, parameters)
        if language == "cypher":
            return self._through_query("run_cypher", self.cypher, cypher_string, parameters)
        return self._through_tools(self.tools(parameters)) if self.tools else None

    def _through_tools(self, solution: Solution) -> Solution:
        """Forward a solution's calls. Return its answer in the template's form, or None once a call is refused."""
        try:
            call = next(solution)
            while True:
                reply = yield call
                if "error" in reply:
                    return None
                call = solution.send(reply)
        except StopIteration as done:
            return self.typed(done.value)

    def _through_query(self, tool: str, query: str, quote: Callable[[str], str], parameters: Parameters) -> Solution:
        reply = yield Call(tool, {"query": fill(query, parameters, quote)})
        if "error" in reply or reply["truncated"] or not (reply["rows"] or self.may_be_empty):
            return None
        rows = [dict(zip(reply["columns"], row, strict=True)) for row in reply["rows"]]
        if self.conclude:
            return self.typed(self.conclude(rows, parameters))
        return self.typed([row["answer"] for row in rows] if self.form == "list" else rows[0]["answer"])

    def worded(self, question_id: str, phrases: Parameters, caveats: Sequence[Caveat] = ()) -> str:
        """Return a question's text: the wording that its id selects, the rule with its caveats, and the choices."""
        wording = self.wordings[int(digest(question_id), 16) % len(self.wordings)]
        offer = f"Answer with one of: {', '.join(self.choices)}." if self.choices else ""
        rule = self.rule
        for caveat in caveats:
            rule = rule.replace(caveat.instead_of, caveat.text) if caveat.instead_of else f"{rule} {caveat.text}"
        return " ".join(filter(None, (wording, rule.strip(), offer))).format(**phrases)

    def typed(self, value: Any) -> Value:
        """Convert an answer to the template's form. An empty list is kept only where "none" can be right."""
        return [] if value == [] and self.may_be_empty else as_form(value, self.form)


def as_form(value: Any, form: Form) -> Value:
    """Normalise an answer to its form's one type. DuckDB, PostgreSQL, Kuzu and the tools each return their own."""
    if value is None:
        return None
    match form:
        case "number":
            return round(float(value), 4)
        case "count":
            return int(value)
        case "date":
            return str(value)[:10]
        case "list":
            return sorted({untagged(item) for item in value}) or None
        case _:
            return untagged(value)


def fill(query: str, parameters: Parameters, quote: Callable[[str], str]) -> str:
    """Substitute a literal for each `$name`: `run_sql` and `run_cypher` take text and no bound parameters."""

    def literal(value: object) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(literal, value))}]"
        return quote(value) if isinstance(value, str) else repr(value)

    unindented = re.sub(r"\n {8}", "\n", query).strip()
    return re.sub(r"\$(\w+)", lambda match: literal(parameters[match[1]]), unindented)
