"""The templates, by category, and how many questions each category gets."""

from dataclasses import dataclass

from ehr_pipeline.questions.template import Template
from ehr_pipeline.suites.ehr.templates import cohort, lookup, multi_hop, reasoning, stays, temporal, unanswerable


@dataclass(frozen=True)
class Category:
    name: str
    count: int
    templates: tuple[Template, ...]
    stand_ins: tuple[Template, ...] = ()
    """The templates that are asked too where the data cannot support all of the others, as a hospital's seldom can."""
    answerable: bool = True


CATEGORIES = (
    Category("simple-lookup", 72, lookup.TEMPLATES, (stays.COUNT_STAYS,)),
    Category("multi-hop", 58, multi_hop.TEMPLATES, (stays.FIRST_VALUE, stays.LAST_VALUE, stays.DIAGNOSES_IN_STAY)),
    Category("temporal", 56, temporal.TEMPLATES, (stays.STAY_LENGTH, stays.ICU_DAYS)),
    Category("cohort", 60, cohort.TEMPLATES),
    Category("reasoning", 60, reasoning.TEMPLATES, (stays.READMISSION,)),
    Category("unanswerable", 28, unanswerable.TEMPLATES, answerable=False),
)

TEMPLATES = {template.name: template for category in CATEGORIES for template in category.templates + category.stand_ins}
