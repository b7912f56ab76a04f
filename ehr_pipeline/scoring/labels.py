"""Scoring a choice among the labels that a question offers."""

import re

from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring.plain_text import plain
from ehr_pipeline.scoring.refusals import DENIALS, is_hedged
from ehr_pipeline.terminology.words import words

_CLAUSE_ENDS = re.compile(
    r"[,;:()\[\]/?!|]|\.(?!\d)| - |\b(?:because|since|as|with|but|based on|given|on|(?:from|by)(?= \d))\b",
    re.IGNORECASE,
)
_OTHER_WORDINGS = {
    "uncontrolled": (
        *(f"{badly} controlled" for badly in ("un", "not", "isnt", "not well", "not adequately", "poorly", "badly")),
        *(f"{badly} controlled" for badly in ("inadequately", "insufficiently", "suboptimally")),
        *(f"{bad} control" for bad in ("not under", "out of", "poor", "inadequate", "suboptimal")),
    ),
    "controlled": ("under control", "under good control", "good control", "adequate control"),
    "increased": ("increase", "increasing", "rose", "risen", "rising", "went up", "up", "upward", "higher"),
    "decreased": (
        *("decrease", "decreasing", "fell", "fallen", "falling", "declined", "declining", "dropped"),
        *("went down", "down", "downward", "lower"),
    ),
    "up to date": ("not overdue",),
    "overdue": ("not up to date",),
    "delayed": ("not timely",),
    "obese": ("obesity", "class i obesity", "class ii obesity", "class iii obesity", "morbid obesity"),
    "overweight": ("over weight",),
    "underweight": ("under weight",),
    "yes": ("true",),
    "no": ("false",),
}
# Any other word beside a label may change its meaning, as "poorly" and "borderline" do.
_NEUTRAL = frozenset(
    """a an the it its he she they his her their patient is was are has have been currently well clearly at of in
    answer label class category stage status risk range weight level value trend treatment diabetes ckd gfr egfr bmi
    kdigo cardiovascular glycemic severity interaction overall adequately slightly markedly significantly
    substantially morbidly severely""".split()  # noqa: SIM905
)
_TAKES_BACK = DENIALS | {
    *("poorly", "partly", "partially", "barely", "borderline", "unanswerable", "unknown", "false", "longer")
}
_SINCE_THEN = frozenset({"now", "currently", "latest", "then", "later", "progressed", "progressing"})
_ROMAN = {"1": "i", "2": "ii", "3": "iii", "4": "iv", "5": "v"}
_ASKS_YES_OR_NO = re.compile(r"(?:is|was|are|were|do|does|did|has|have)\b(?![^?]* or )", re.IGNORECASE)


def is_the_label(question: Question, answer: str, gold: str) -> bool:
    """Whether the answer's first clause is the gold label, and nothing after it takes that back or offers another."""
    labels = {label: _wordings(label) for label in (*question.choices, gold)}
    if _said(answer) in labels[gold]:
        return True
    if _said(answer) in ("yes", "no") and _is_yes_or_no(question) and _said(answer) not in map(_said, labels):
        return not _contradicts(question, _said(answer), gold)
    clauses = [clause for clause in _CLAUSE_ENDS.split(answer) if words(clause)]
    while len(clauses) > 1 and _NEUTRAL.issuperset(words(clauses[0])) and not _label(clauses[0], labels, question):
        clauses.pop(0)
    if len(clauses) > 1 and _said(clauses[0]) in ("yes", "no") and not _label(clauses[0], labels, question):
        yes_or_no = _said(clauses.pop(0))
        if _contradicts(question, yes_or_no, gold):
            return False
    if not clauses or _label(clauses[0], labels, question) != gold:
        return False
    return not any(_takes_back(clause, labels, gold, question) for clause in clauses[1:])


def _wordings(label: str) -> list[str]:
    said = _said(plain(label))
    stages = []
    if re.fullmatch(r"g[1-5]", said):
        numbers = [said[1], _ROMAN[said[1]], *(("3a", "3b") if said == "g3" else ())]
        stages = [f"{lead}{number}" for lead in ("g", "g ", "stage ", "ckd ") for number in numbers]
    return [said, *_OTHER_WORDINGS.get(said, ()), *stages]


def _said(text: str) -> str:
    """The text's words. A sign that ends one is kept, since the blood group A+ is not A-."""
    return " ".join(words(re.sub(r"(?<=\w)-$", " negative", re.sub(r"(?<=\w)\+", " positive ", text.strip(" .")))))


def _label(clause: str, labels: dict[str, list[str]], question: Question) -> str | None:
    """The label that the clause states. Only neutral words and those of the question may stand beside it."""
    said = re.sub(r"(?<=g\d)([ab]?)a[1-3] ", r"\1 ", f" {_said(clause)} ")  # the albuminuria of G3bA2 is not asked
    others = {word for wordings in labels.values() for word in wordings[0].split()} - _NEUTRAL
    # "Gout came after anemia" is not "Anemia came after gout", so each side keeps to its side of the question.
    subject, _, rest = question.question.rpartition("before or after")
    may_lead = _NEUTRAL | set(words(subject)) - DENIALS
    may_follow = _NEUTRAL | set(words(rest)) - others - DENIALS - {"or"}
    stated = []
    for label, wordings in labels.items():
        for wording in wordings:
            before, found, after = said.partition(f" {wording} ")
            following = [word for word in after.split() if not word[0].isdigit()]
            is_sentence = wording in ("yes", "no") and not before and after.startswith(("there ", "the ", "it "))
            if found and may_lead.issuperset(before.split()) and (is_sentence or may_follow.issuperset(following)):
                stated.append((len(wording), label))
    return max(stated)[1] if stated else None


def _is_yes_or_no(question: Question) -> bool:
    return len(question.choices) == 2 and bool(_ASKS_YES_OR_NO.match(question.question))


def _contradicts(question: Question, yes_or_no: str, gold: str) -> bool:
    """Whether a yes or a no goes against the gold. A yes-or-no question names the label for yes first."""
    return _is_yes_or_no(question) and (yes_or_no == "yes") != (gold == question.choices[0])


def _takes_back(clause: str, labels: dict[str, list[str]], gold: str, question: Question) -> bool:
    """Whether a later clause of the answer denies the gold label or offers another."""
    said = _said(clause)
    if said in labels[gold]:
        return False
    rivals = [wording for label, wordings in labels.items() if label != gold for wording in wordings]
    if said in rivals or _TAKES_BACK.issuperset(said.split()):
        return True
    if not _SINCE_THEN.isdisjoint(said.split()) and any(said.endswith(f" {rival}") for rival in rivals):
        return True
    names_rival = any(f" {rival} " in f" {said} " for rival in [*rivals, "not", "unanswerable"])
    is_second_guess = is_hedged(clause) or said.startswith(("now ", "currently ", "and ", "borderline "))
    is_guess_among_unknown_labels = not question.choices and said.startswith("or ")
    return (names_rival and is_second_guess) or is_guess_among_unknown_labels
