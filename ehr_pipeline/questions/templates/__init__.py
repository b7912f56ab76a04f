"""The templates, by category, and how many questions each category gets."""

from dataclasses import dataclass

from ehr_pipeline.questions.template import Template
from ehr_pipeline.questions.templates import lookup


@dataclass(frozen=True)
class Category:
    name: str
    count: int
    templates: tuple[Template, ...]
    answerable: bool = True


CATEGORIES = (Category("simple-lookup", 72, lookup.TEMPLATES),)

TEMPLATES = {template.name: template for category in CATEGORIES for template in category.templates}
