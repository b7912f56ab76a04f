"""Documents written from a patient's record by templates, with no model. Each fact carries its record's id."""

import re
from pathlib import Path

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from ehr_pipeline.assistant import ranges
from ehr_pipeline.assistant.prompts import DISCLAIMER
from ehr_pipeline.assistant.safety.patient import latest_of_each, with_dose
from ehr_pipeline.assistant.safety.verdict import Verdict
from ehr_pipeline.records import absence
from ehr_pipeline.records.partial_dates import as_known
from ehr_pipeline.terminology.words import words
from ehr_pipeline.tools.chart import Chart
from ehr_pipeline.tools.codes import concept_key
from ehr_pipeline.tools.dates import in_order
from ehr_pipeline.tools.replies import Row
from ehr_pipeline.tools.terms import KINDS
from ehr_pipeline.workspace.errors import EhrError, suggestion

TEMPLATES = Path(__file__).parent / "templates"
_SUFFIX = ".md.jinja"
_SOCIAL = re.compile(
    r"(?i)\b((un)?employ(ed|ment)|labor force|education|educated|criminal record|military service|social contact"
    r"|social isolation|refugee|transport(ation)? problem|access to transportation|violence in the environment)\b"
)
"""Social circumstances, which are left off the list of problems. In doubt a finding stays on it."""


def kinds(own: Path | None) -> list[str]:
    """List the kinds of document that have a template, built in or in the user's folder `own`."""
    found = (path for folder in filter(None, (TEMPLATES, own)) for path in folder.glob(f"[!_]*{_SUFFIX}"))
    return sorted({path.name.removesuffix(_SUFFIX) for path in found})


def file_name(kind: str, chart: Chart) -> str:
    """A document's file name, from the patient, the kind and the day on which the records end."""
    whose = words(chart.patient["name"] or f"patient {chart.patient['id']}")
    return "-".join([*whose, kind, str(chart.as_of)]) + ".md"


def write(kind: str, chart: Chart, safety: Verdict, own: Path | None = None) -> str:
    """Render a document as Markdown. A template in the user's folder `own` overrides a built-in one."""
    if kind not in kinds(own):
        raise EhrError(f"There is no document {kind!r}. {suggestion(kind, kinds(own))}")
    facts = _facts(chart) | {"safety": safety}
    loader = jinja2.FileSystemLoader(list(filter(None, (own, TEMPLATES))), encoding="utf-8-sig")
    environment = SandboxedEnvironment(
        loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"day": as_known, "with_dose": with_dose}
    try:
        return f"{environment.get_template(kind + _SUFFIX).render(facts).strip()}\n\n{DISCLAIMER}\n"
    except jinja2.TemplateError as error:
        line = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise EhrError(f"{kind}{_SUFFIX}{line}: {error.message}. Mend the template.") from None


def _facts(chart: Chart) -> Row:
    """Return the template's variables. A record of unknown status is listed as current, with its status."""
    records = {name: chart.records(name) for name in KINDS}
    visits, conditions = chart.encounters(), _current(chart, records["condition"])
    medications = _current(chart, records["medication"])
    stopped = [each for each in latest_of_each(chart, records["medication"]) if not chart.may_be_active(each)]
    latest = {concept_key(each): each for each in records["observation"]}
    return {
        "patient": chart.patient,
        "as_of": chart.as_of,
        "visit": visits[0] if visits else None,
        "problems": [each for each in conditions if not _SOCIAL.search(each["description"])],
        "social": [each for each in conditions if _SOCIAL.search(each["description"])],
        "medications": medications,
        "active": [each for each in medications if chart.is_active(each)],
        "not_known": [each for each in medications if not chart.is_active(each)],
        "stopped": sorted(stopped, key=lambda each: str(each["stop"] or ""), reverse=True),
        "allergies": records["allergy"],
        "has_allergy_records": chart.patient["allergy_history"] != absence.NOT_EXPORTED,
        "absent": {name: absence.in_words(chart.patient, name) for name in absence.HISTORIES},
        "labs": _abnormal_first(chart, list(latest.values())),
        "procedures": records["procedure"][::-1],
        "notes": chart.notes(),
    }


def _abnormal_first(chart: Chart, results: list[Row]) -> list[Row]:
    """The results, the abnormal first and then the newest. The ranges are adults', so a child's are not marked."""
    is_a_child = chart.patient["age"] is not None and chart.patient["age"] < 18
    marked = [each | {"abnormal": "" if is_a_child else ranges.abnormality(each)} for each in results]
    return sorted(marked, key=lambda each: (bool(each["abnormal"]), str(each["date"] or "")), reverse=True)


def _current(chart: Chart, records: list[Row]) -> list[Row]:
    """The active records, and the latest of each concept that may be active, such as a diagnosis on every bill."""
    active = [record for record in records if chart.is_active(record)]
    unknown = {concept_key(record): record for record in records if chart.is_active(record) is None}
    return in_order([*active, *unknown.values()])
