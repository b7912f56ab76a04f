"""Exact tests of a drop between two runs of the same questions.

If the model has not changed, each question's change is as likely to be a gain as a loss. That holds however noisy the
model is, and however alike a template's questions are, so these tests need no clusters and work within one template.
"""

import numpy as np

_STEPS = 20
"""Changes are counted in twentieths of a mark, which makes their distribution finite."""


def drop_p_values(groups: list[np.ndarray]) -> list[float]:
    """For each group of changes, a bound on how often luck would make any of the groups fall as far.

    A group's fall is its net loss over the root of its size. Groups may overlap. One in which little changed cannot
    fall far by luck, so it costs the others nothing.
    """
    steps = [np.rint(group * _STEPS).astype(int) for group in groups]
    falls = np.array([-own.sum() / np.sqrt(len(own)) for own in steps])
    p_values = np.zeros(len(groups))
    for own in steps:
        sizes = np.abs(own[own != 0])
        at_least = np.append(np.cumsum(_chances_of_each_loss(sizes)[::-1])[::-1], 0.0)
        # The net loss is twice what is lost, less all that changed.
        lost = np.ceil((falls * np.sqrt(len(own)) + sizes.sum()) / 2 - 1e-9).astype(int)
        p_values += at_least[np.clip(lost, 0, len(at_least) - 1)]
    return np.minimum(p_values, 1.0).tolist()


def _chances_of_each_loss(sizes: np.ndarray) -> np.ndarray:
    """The distribution of the total that is lost, when a coin decides for each change whether it is a loss."""
    chances = np.zeros(sizes.sum() + 1)
    chances[0] = 1.0
    for size in sizes:
        chances[size:] = chances[size:] + chances[:-size]
        chances /= 2
    return chances


def collapse_p_values(groups: list[np.ndarray]) -> list[float]:
    """For each group whose every question went from right to wrong, how often luck would do that to one as large.

    No question of an unchanged model is right and then wrong more than one time in four. So a group of four, which is
    too small for `drop_p_values`, can be caught here. A group in which nothing changed is not counted as a try.
    """
    tries = [len(group) for group in groups if group.any()]
    return [
        min(1.0, sum(0.25**size for size in tries if size >= len(group))) if (group == -1).all() else 1.0
        for group in groups
    ]
