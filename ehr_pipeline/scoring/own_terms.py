"""A user's own terms in answers: where what a term means is a right answer, so is the term."""

from dataclasses import replace

from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring.names import Name
from ehr_pipeline.scoring.wording import wording
from ehr_pipeline.terminology.lexicon import Terminology


def with_own_terms(question: Question, terms: Terminology) -> Question:
    """The question with the user's terms for its gold among its aliases, which are part of a score's key."""
    if not terms.synonyms_of_user or question.form not in ("name", "list"):
        return question
    aliases = dict(question.aliases)
    for gold in question.answer if isinstance(question.answer, list) else [question.answer]:
        if not isinstance(gold, str):
            continue
        name = Name.of(gold, question)
        known = {word for spelling in name.spellings for word in spelling}
        own = [
            term
            for term, meaning in terms.synonyms_of_user
            if not known.isdisjoint(wording(meaning)) and name.is_named_by(meaning)
        ]
        if own:
            as_brands = [gold + "".join(f" [{term}]" for term in own)] if name.product else []
            aliases[gold] = [*as_brands, *aliases.get(gold, ()), *own]
    return replace(question, aliases=aliases)
