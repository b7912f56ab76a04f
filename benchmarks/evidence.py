"""Evidence recall of the approaches without tools, with the real MiniLM. No language model is called.

uv run python benchmarks/evidence.py                      # the sample
uv run python benchmarks/evidence.py --data EXPORT        # and questions on its notes, if Synthea wrote them
"""

import argparse
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

import ehr_pipeline
from ehr_pipeline import suites
from ehr_pipeline.approaches.approach import Context
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.builds.manifest import Manifest
from ehr_pipeline.models.window import count_tokens
from ehr_pipeline.questions.question import Question
from ehr_pipeline.records.snapshots import Snapshots
from ehr_pipeline.workspace.settings import settings_from_arguments

APPROACHES = ("vector-rag", "sql-fts", "llm-only")

NOTE_FACTS = {
    r"has never smoked|quit smoking at age \d+|is an active smoker": (
        "Has {} ever smoked?",
        "Does {} use tobacco or cigarettes?",
    ),
    r"completed some college courses|has a high school education|did not finish high school|is a college graduate": (
        "Did {} finish high school or college?",
        "How far did {} get in their studies?",
    ),
    r"comes from a \w+ socioeconomic background": (
        "What is the socioeconomic background of {}?",
        "Did {} grow up rich or poor?",
    ),
    r"identifies as \w+": ("What does {} identify as?", "What is the sexual orientation of {}?"),
    r"- Nasal Congestion": ("Did {} complain of nasal congestion?", "Did {} report a stuffy nose?"),
    r"- Frequent Urination": ("Did {} complain of frequent urination?", "Did {} report polyuria?"),
    r"- Chest Pressure": ("Did {} complain of chest pressure?", "Did {} report angina?"),
}
"""What Synthea writes in a note and in no table, with a question in the note's words and one in others."""


@dataclass(frozen=True)
class Case:
    group: str
    ask: Ask
    recall: Callable[[Context], float]


def of_records(question: Question, context: Context) -> float:
    """As in a report: the share of the supporting records that are in the prompt."""
    return fmean(record in context.ids for record in question.supporting_ids)


def of_sentence(pattern: str, context: Context) -> float:
    """The fact's own words must be in the prompt. Another passage of the same note does not count."""
    return float(any(line.startswith("note") and re.search(pattern, line) for line in context.text.splitlines()))


def bank_cases(questions: list[Question]) -> Iterator[Case]:
    for question in questions:
        if question.supporting_ids and not question.on_request:
            group = "one patient" if "patient_id" in question.parameters else "many patients"
            yield Case(f"the suite's questions, {group}", Ask.of(question), partial(of_records, question))


def note_cases(snapshots: Snapshots, patients: list[str]) -> Iterator[Case]:
    for patient in patients:
        notes = [note["text"] for note in snapshots.read(patient).get("notes", ())]
        for pattern, wordings in NOTE_FACTS.items():
            if any(re.search(pattern, note) for note in notes):
                for words, wording in zip(("the note's words", "other words"), wordings, strict=True):
                    ask = Ask(wording.format(f"patient {patient}"), "name")
                    yield Case(f"a fact in the notes, in {words}", ask, partial(of_sentence, pattern))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--suite", default="ehr", choices=["ehr", "clinic"])
    parser.add_argument("--tokens", type=int, nargs="+", default=[16_000, 4_000])
    parser.add_argument("--work", type=Path, default=Path(".ehr/benchmarks/evidence"))
    given = parser.parse_args()
    chosen = {"home": given.work / (given.data.name if given.data else "sample"), "data": given.data}
    ehr_pipeline.build(**chosen, suites=[given.suite])
    settings = settings_from_arguments(chosen)
    tiers = Manifest.read(settings.workspace).tiers(given.suite)
    task = suites.available(settings)[given.suite].open(settings, tiers[min(tiers)], lambda _: {})
    prefix = "" if given.suite == "ehr" else f"{given.suite}-"
    sources = {name: task.approaches[prefix + name].source for name in APPROACHES}  # type: ignore[attr-defined]
    stores, snapshots = sources["llm-only"].stores, sources["llm-only"].snapshots
    patients = [row["id"] for row in stores.sql.query("SELECT id FROM patients ORDER BY id")]
    groups = defaultdict(list)
    for case in (*bank_cases(task.bank.questions), *note_cases(snapshots, patients)):
        groups[case.group].append(case)

    print(f"{len(patients)} patients, {stores.tier.rows.get('notes', 0)} notes. Recall (mean tokens of records):")
    print("questions", "n", "context_tokens", *APPROACHES, sep=" | ")
    for group, cases in groups.items():
        for tokens in given.tokens:
            cells = []
            for source in sources.values():
                shown = [source.context(case.ask, tokens) for case in cases]
                recall = fmean(case.recall(context) for case, context in zip(cases, shown, strict=True))
                cells.append(f"{recall:.2f} ({fmean(count_tokens(context.text) for context in shown):,.0f})")
            print(group, len(cases), f"{tokens:,}", *cells, sep=" | ", flush=True)
    task.close()


if __name__ == "__main__":
    main()
