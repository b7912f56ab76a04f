"""A template: wordings, a gold query and three reference solutions, all over the same parameters."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ehr_pipeline.content import digest
from ehr_pipeline.questions.question import Call, Form, Solution, Value
from ehr_pipeline.questions.terms import untagged
from ehr_pipeline.quoting import cypher_string, sql_string

Parameters = dict[str, Any]
Rows = list[dict[str, Any]]

_SYNTHEA_SPELLINGS = {"key": "code", "ongoing": "stop IS NULL"}
_EXTENDED_SPELLINGS = {"key": "concept", "ongoing": "status = 'active'"}
"""What `$key` and `$ongoing` stand for in a reference query, where the two kinds of tier differ."""


@dataclass(frozen=True)
class Need:
    """Something that a template cannot do without."""

    lack: str
    """Why the template is not asked of data that lacks it, as the end of a sentence."""
    query: str
    """DuckDB, over `gold.cohorts`. It gives a row if the data has what is needed."""


@dataclass(frozen=True)
class Caveat:
    """A sentence that settles what real records leave open. It follows the rule, and is never said of Synthea."""

    text: str
    query: str = "SELECT true"
    """DuckDB, over `gold.cohorts`. It gives a row if the data calls for the sentence."""
    instead_of: str = ""
    """A sentence of the rule that means nothing of such data, and is then not said."""


@dataclass(frozen=True, kw_only=True)
class Template:
    name: str
    form: Form
    wordings: tuple[str, ...]
    """Filled from the parameters. `{patient}`, `{condition}`, `{drug}` and `{lab}` give a name with its id or code."""
    rule: str = ""
    """What follows every wording: definitions, thresholds and the tie rule."""
    choices: tuple[str, ...] = ()
    needs: tuple[Need, ...] = ()
    caveats: tuple[Caveat, ...] = ()
    defaults: tuple[tuple[str, Any], ...] = ()
    """Parameters with their usual values. A question holds one, and has it in its id, only where it has another."""
    gold: str
    """DuckDB, over `working_tables`. A row for each candidate: its parameters, `answer` and supporting `ids`."""
    candidates: str | None = None
    """For a question whose answer depends on the tier: a row of parameters for each candidate. `gold` then runs on
    each tier for each chosen one, with its parameters as `$name`."""
    sql: str = ""
    cypher: str
    """Like `sql`, the text for one tool call, with parameters as `$name`. Each selects a column `answer`."""
    conclude: Callable[[Rows, Parameters], Value] | None = None
    """Where the queries fetch facts and no `answer`, the rule that is applied to their rows."""
    tools: Callable[[Parameters], Solution] | None
    """None where the curated tools cannot express the question."""
    may_be_empty: bool = False
    """Whether "none" can be the right answer. Otherwise an empty list means that the records cannot answer."""
    difficulty: str | None = None
    graphs: tuple[str, ...] = ()
    expected_tools: tuple[str, ...] = ()

    def solve(self, parameters: Parameters, approach: str) -> Solution | None:
        parameters = {"extended": False, "unit": ""} | dict(self.defaults) | parameters
        if approach == "graph":
            return self._through_tools(self.tools(parameters)) if self.tools else None
        if approach == "sql-t2s":
            return self._through_query("run_sql", self.sql, sql_string, parameters)
        if approach == "graph-cypher":
            return self._through_query("run_cypher", self.cypher, cypher_string, parameters)
        raise ValueError(f"{approach} has no reference solutions")

    def _through_tools(self, solution: Solution) -> Solution:
        """A refused call ends it with no answer."""
        try:
            call = next(solution)
            while "error" not in (reply := (yield call)):
                call = solution.send(reply)
        except StopIteration as done:
            return self.typed(done.value)
        return None

    def _through_query(self, tool: str, query: str, quote: Callable[[str], str], parameters: Parameters) -> Solution:
        spellings = _EXTENDED_SPELLINGS if parameters["extended"] else _SYNTHEA_SPELLINGS
        spelt = re.sub(r"\$(key|ongoing)\b", lambda found: spellings[found[1]], query)
        reply = yield Call(tool, {"query": fill(spelt, parameters, quote)})
        if "error" in reply or reply["truncated"] or not (reply["rows"] or self.may_be_empty):
            return None
        rows = [dict(zip(reply["columns"], row, strict=True)) for row in reply["rows"]]
        if self.conclude:
            return self.typed(self.conclude(rows, parameters))
        return self.typed([row["answer"] for row in rows] if self.form == "list" else rows[0]["answer"])

    def worded(self, question_id: str, phrases: Parameters, caveats: Sequence[Caveat] = ()) -> str:
        wording = self.wordings[int(digest(question_id), 16) % len(self.wordings)]
        offer = f"Answer with one of: {', '.join(self.choices)}." if self.choices else ""
        rule = self.rule
        for caveat in caveats:
            rule = rule.replace(caveat.instead_of, caveat.text) if caveat.instead_of else f"{rule} {caveat.text}"
        return " ".join(filter(None, (wording, rule.strip(), offer))).format(**phrases)

    def typed(self, value: Any) -> Value:
        return [] if value == [] and self.may_be_empty else as_form(value, self.form)


def as_form(value: Any, form: Form) -> Value:
    """One spelling for what DuckDB, PostgreSQL, Kuzu and the tools each spell in their own way."""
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
    """The query with a literal for each `$name`: `run_sql` and `run_cypher` take text and no bound parameters."""

    def literal(match: re.Match[str]) -> str:
        value = parameters[match[1]]
        return quote(value) if isinstance(value, str) else repr(value)

    return re.sub(r"\$(\w+)", literal, re.sub(r"\n {8}", "\n", query).strip())
