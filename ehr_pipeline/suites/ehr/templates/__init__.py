"""The templates, by category, and how many questions each category gets."""

from dataclasses import dataclass

from ehr_pipeline.questions.template import Template
from ehr_pipeline.suites.ehr.templates import cohort, lookup, multi_hop, reasoning, temporal, unanswerable


@dataclass(frozen=True)
class Category:
    name: str
    count: int
    templates: tuple[Template, ...]
    answerable: bool = True


CATEGORIES = (
    Category("simple-lookup", 72, lookup.TEMPLATES),
    Category("multi-hop", 58, multi_hop.TEMPLATES),
    Category("temporal", 56, temporal.TEMPLATES),
    Category("cohort", 60, cohort.TEMPLATES),
    Category("reasoning", 60, reasoning.TEMPLATES),
    Category("unanswerable", 28, unanswerable.TEMPLATES, answerable=False),
)

TEMPLATES = {template.name: template for category in CATEGORIES for template in category.templates}
