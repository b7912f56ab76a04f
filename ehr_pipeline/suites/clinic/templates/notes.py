"""Questions that the sample's invented notes answer. The gold is what `layer.py` meant each note to say.

A reference solution reads the notes with a pattern, so it shows only that the words can be reached.
"""

import re

from ehr_pipeline.questions.question import Form, Value
from ehr_pipeline.questions.template import NamedRows, Need, Parameters, Template
from ehr_pipeline.suites.clinic.fetches import NOTES, Rule
from ehr_pipeline.suites.clinic.templates.rules import YES_OR_NO, yes_or_no

_LAYER = Need("only the sample is given invented notes", "FROM stories")


def _read(pattern: str) -> Rule:
    """The rule that returns the pattern's group from the latest note that has it."""

    def rule(rows: NamedRows, p: Parameters) -> Value:
        found = re.search(pattern.format(about=re.escape(p["about"])), "\n".join(row["text"] for row in rows), re.I)
        return found[1].lower() if found else None

    return rule


def _story(name: str, form: Form, rule: Rule, *wordings: str, choices: tuple[str, ...] = ()) -> Template:
    return Template(
        name=name,
        form=form,
        choices=choices,
        wordings=wordings,
        needs=(_LAYER,),
        gold=f"SELECT * EXCLUDE (story, note_id), [note_id] AS ids FROM stories WHERE story = '{name}'",
        **NOTES.then(rule),
    )


_is_denied = _read(r"(denies|no|negative for) [\w ,]*{about}")

FACTS = (
    _story(
        "symptom",
        "label",
        lambda rows, p: yes_or_no(not _is_denied(rows, p)),
        "Did {patient} report any {about} at {his} visit on {noted}?",
        choices=YES_OR_NO,
    ),
    _story(
        "family-history",
        "name",
        _read(r"(mother|father|sister|brother) [\w ]*{about}"),
        "Who in {patient}'s family had {about}?",
        "{patient} has a family history of {about}. Which relative?",
    ),
    _story(
        "outside-drug",
        "number",
        _read(r"{about} (\d+) mg"),
        "What dose of {about} is {patient} on, in mg?",
    ),
    _story(
        "corrected-weight",
        "number",
        _read(r"correct {about} is ([\d.]+) kg"),
        "What was {patient}'s last {about}?",
        "How much did {patient} weigh at {his} last check-up?",
    ),
)

INSTRUCTIONS = (
    _story(
        "outside-result",
        "number",
        _read(r"{about}:? ([\d.]+\d)"),
        "What was {patient}'s {about} on the outside labs?",
        "What did {patient}'s {about} come back as at the outside lab?",
    ),
    _story(
        "outside-echo",
        "number",
        _read(r"LVEF (\d+)%"),
        "What was {patient}'s {about} on the outside echo?",
    ),
)
