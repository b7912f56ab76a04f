"""The suite's templates, by category."""

from ehr_pipeline.suites.clinic.templates import (
    follow_ups,
    history,
    medications,
    notes,
    panel,
    premises,
    results,
    stays,
)

CATEGORIES = {
    "results": results.TEMPLATES,
    "medications": medications.TEMPLATES,
    "history": history.HISTORY,
    "screening-and-scores": history.SCORES,
    "stays": stays.STAYS,
    "cultures": stays.CULTURES,
    "panel": panel.TEMPLATES,
    "premises": (*premises.UNANSWERABLE, premises.NAMESAKE),
    "follow-ups": follow_ups.TEMPLATES,
    "notes": notes.FACTS,
    "instructions": notes.INSTRUCTIONS,
}
TEMPLATES = {template.name: template for templates in CATEGORIES.values() for template in templates}
