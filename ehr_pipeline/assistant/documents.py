"""Documents written from a patient's record by templates, with no model. Each fact carries its record's id."""

from pathlib import Path

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from ehr_pipeline.assistant.prompts import DISCLAIMER
from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.patient import situation_of
from ehr_pipeline.errors import EhrError, suggestion
from ehr_pipeline.tools.chart import Chart
from ehr_pipeline.tools.terms import KINDS, vocabularies

TEMPLATES = Path(__file__).parent / "templates"
_SUFFIX = ".md.jinja"


def kinds(own: Path | None) -> list[str]:
    found = (path for folder in filter(None, (TEMPLATES, own)) for path in folder.glob(f"[!_]*{_SUFFIX}"))
    return sorted({path.name.removesuffix(_SUFFIX) for path in found})


def write(kind: str, chart: Chart, gate: Gate, own: Path | None = None) -> str:
    """A template in the folder `own` takes the place of ours of the same name."""
    if kind not in kinds(own):
        raise EhrError(f"There is no document {kind!r}. {suggestion(kind, kinds(own))}")
    records = {name: chart.records(name) for name in KINDS}
    concepts, visits = vocabularies(chart.stores.graph)["condition"].by_code, chart.encounters()
    active = [each for each in records["medication"] if chart.is_active(each)]
    ended = {
        each["code"]: each for each in records["medication"] if each["code"] not in {own["code"] for own in active}
    }
    facts = {
        "patient": chart.patient,
        "as_of": chart.stores.tier.as_of,
        "visit": visits[0] if visits else None,
        "problems": [
            each for each in records["condition"] if chart.is_active(each) and not concepts[each["code"]].is_finding
        ],
        "medications": active,
        "stopped": sorted(ended.values(), key=lambda each: each["stop"], reverse=True),
        "allergies": records["allergy"],
        "labs": sorted(
            {each["code"]: each for each in records["observation"]}.values(),
            key=lambda each: each["date"],
            reverse=True,
        ),
        "procedures": records["procedure"][::-1],
        "safety": gate.check(situation_of(chart)),
    }
    loader = jinja2.FileSystemLoader(list(filter(None, (own, TEMPLATES))), encoding="utf-8-sig")
    environment = SandboxedEnvironment(
        loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["day"] = lambda moment: str(moment)[:10]
    try:
        return f"{environment.get_template(kind + _SUFFIX).render(facts).strip()}\n\n{DISCLAIMER}\n"
    except jinja2.TemplateError as error:
        line = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise EhrError(f"{kind}{_SUFFIX}{line}: {error.message}. Mend the template.") from None
