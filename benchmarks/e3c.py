"""Retrieval and extraction on the English E3C cases, against the clinical entities that E3C's annotators marked.

    uv run python benchmarks/e3c.py layer1_english_xmi.tar.gz [--model ollama/NAME --cases 3]

With --model it scores extraction on the shortest cases, and otherwise retrieval on all of them.
"""

import argparse
import shutil
import tarfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from xml.etree import ElementTree

from ehr_pipeline.assistant.assistant import Assistant
from ehr_pipeline.assistant.findings import sentences
from ehr_pipeline.workspace.settings import ModelSettings, Settings

Entity = tuple[int, int, str]


def cases(archive: Path) -> dict[str, tuple[str, list[Entity]]]:
    found = {}
    with tarfile.open(archive) as files:
        for member in (member for member in files if member.isfile()):
            elements = list(ElementTree.parse(files.extractfile(member)).getroot())
            text = next(each.get("sofaString") for each in elements if each.tag.endswith("Sofa"))
            marked = [each for each in elements if each.tag.endswith("CLINENTITY")]
            found[Path(member.name).stem] = (
                text,
                [(int(e.get("begin")), int(e.get("end")), e.get("entityID", "")) for e in marked],
            )
    return found


def retrieval(assistant: Assistant, labelled: dict[str, tuple[str, list[Entity]]]) -> None:
    """A query is a concept's first mention in a case. Relevant are the case's sentences with any mention of it."""
    recalls, outside, top = defaultdict(list), 0, []
    for document in assistant.library.documents():
        text, entities = labelled[document.title]
        spans, mentions = sentences(document.text), defaultdict(list)
        for start, end, concept in sorted(entities):
            mentions[concept if concept.startswith("C") and concept != "CUILESS" else text[start:end].lower()].append(
                (start, end)
            )
        names = [text[slice(*own[0])] for own in mentions.values()]
        for name, own in zip(names, mentions.values(), strict=True):
            offsets = [len(text[:start].lstrip().replace("\r\n", "\n")) for start, _ in own]
            relevant = {f"{document.id}-s{n}" for n, (a, b) in enumerate(spans) if any(a <= at < b for at in offsets)}
            found = assistant.retriever.search(name, scope=document.scope)
            outside += sum(item.scope != document.scope for item in found.items)
            rankings = {
                "vector": found.rankings["Text"],
                "graph": found.rankings["graph"],
                "fused": [i.id for i in found.items],
            }
            for way, ranking in rankings.items() if relevant else ():
                recalls[way].append(len(relevant.intersection(ranking[:10])) / len(relevant))
            recalls["ten sentences at random"] += [min(1, 10 / len(spans))] * bool(relevant)
        if names:
            scopes = {item.scope for item in assistant.retriever.search(", ".join(names[:3])).items}
            outside += len(scopes) > 1
            top.append(scopes == {document.scope})
    print(f"{len(recalls['fused'])} queries; recall@10:", {way: round(fmean(own), 3) for way, own in recalls.items()})
    print(f"results from outside the scope: {outside}")
    print(f"the right case, from three of its entities: {fmean(top):.3f} of {len(top)}")


def extraction(assistant: Assistant, labelled: dict[str, tuple[str, list[Entity]]]) -> None:
    """A symptom or diagnosis matches an entity if its evidence overlaps it and its name shares a word with it."""
    found = right = marked = recalled = rejected = kept = 0
    for document in assistant.library.documents():
        text, entities = labelled[document.title]
        names = [(set(text[start:end].lower().split()), start, end) for start, end, _ in entities]
        own = [each for each in document.findings if each["kind"] in ("symptom", "diagnosis")]
        hits = [
            {
                n
                for n, (words, a, b) in enumerate(names)
                if a < each["end"] and each["start"] < b and words & set(each["name"].lower().split())
            }
            for each in own
        ]
        found, right, marked = found + len(own), right + sum(map(bool, hits)), marked + len(entities)
        recalled, rejected, kept = (
            recalled + len(set().union(*hits)),
            rejected + document.rejected,
            kept + len(document.findings),
        )
    print(f"precision {right}/{found}, recall {recalled}/{marked}; {kept} findings kept, {rejected} rejected")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--cases", type=int, default=3)
    parser.add_argument("--work", type=Path, default=Path(".ehr/benchmarks/e3c"))
    arguments = parser.parse_args()
    labelled, work, model = cases(arguments.archive), arguments.work, arguments.model
    shutil.rmtree(work / "home", ignore_errors=True)
    work.mkdir(parents=True, exist_ok=True)
    chosen = sorted((name for name in labelled if len(labelled[name][1]) >= 4), key=lambda name: len(labelled[name][0]))
    models = {model: ModelSettings(max_tokens=500, context_window=4096)} if model else {}
    with Assistant(Settings(home=work / "home", assistant_model=model, models=models, time_limit=900)) as assistant:
        for name in chosen[: arguments.cases] if model else labelled:
            (path := work / f"{name}.txt").write_text(labelled[name][0], encoding="utf-8", newline="")
            assistant.ingest(path)
        (extraction if model else retrieval)(assistant, labelled)


if __name__ == "__main__":
    main()
