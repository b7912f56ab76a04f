"""Which patients were merged, and into whom, by the links between Patient resources."""

from collections.abc import Iterable, Set

PatientLink = tuple[str, str | None, str | None]
"""A patient's id, the type of a link, and the other patient's id or, if they are not in the export, their name."""


def survivors(links: Iterable[PatientLink], present: Set[str]) -> dict[str, str]:
    """For each patient who was merged, the last of their successors that is in the export.

    Either side may state a merge. Patients who replace each other in a ring live on as the one with the first id.
    """
    successor: dict[str, str] = {}
    for patient, kind, other in sorted((patient, kind, other) for patient, kind, other in links if kind and other):
        if kind.lower() in ("replaced-by", "refer"):
            successor[patient] = other
        elif kind.lower() == "replaces":
            successor.setdefault(other, patient)
    found = {}
    for patient in successor:
        line = [patient]
        while (following := successor.get(line[-1])) and following not in line:
            line.append(following)
        ring = sorted(line[line.index(following) :]) if following else []
        survivor = next((each for each in [*ring, *reversed(line)] if each in present), patient)
        if survivor != patient:
            found[patient] = survivor
    return found
