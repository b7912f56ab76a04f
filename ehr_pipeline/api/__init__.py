"""The Python API. The modules beside this one do the work, and the command line and the web pages call them too.

They are imported inside the functions, so that `import ehr_pipeline` loads no engine, and once the environment is
borrowed, so that a variable which an engine sets on import is put back too.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ehr_pipeline.api.outcome import Answer, Results, Tuned
from ehr_pipeline.workspace import environment

if TYPE_CHECKING:
    from ehr_pipeline.workspace.settings import Settings

__all__ = ["Answer", "Results", "Tuned", "ask", "build", "results", "run", "tune"]


def build(*, force: bool = False, **settings: Any) -> None:
    """Build and check the data of the chosen suites. No model is called, and what is already built is kept.

    `settings` have their names in `ehr.toml`, such as `home`, `data`, `tiers` and `suites`, and win over that file.
    `force` loads the patients' stores again, as after a failed check. Raises `EhrError` for what the user can mend.
    """
    with environment.borrowed():
        from ehr_pipeline.api import building
        from ehr_pipeline.workspace.settings import settings_from_arguments

        building.build(settings_from_arguments(settings), force=force)


def run(*, recompute: Sequence[str] = (), **settings: Any) -> Results:
    """Build what is needed, answer every cell that is not done, and write the report. This can spend money.

    `settings` have their names in `ehr.toml`, such as `home`, `models`, `approaches`, `sample` and `budget`, and win
    over that file. `agents` gives your own agents by name, each a function from the question to its reply's text.
    `recompute` names questions to answer again. Raises `EhrError` for what the user can mend.
    Cells that could not be finished raise nothing: the result's `problems` says why, and the same call does the rest.
    """
    with environment.borrowed():
        from ehr_pipeline.api import running

        chosen, tiers = _apart_from_tiers(settings)
        if chosen.approaches and settings.get("agents"):
            chosen, _ = _apart_from_tiers(settings | {"approaches": [*chosen.approaches, *settings["agents"]]})
        return running.run(chosen, tiers, [recompute] if isinstance(recompute, str) else recompute)


def results(**settings: Any) -> Results:
    """What the workspace holds now, with its report brought up to date. No model is called.

    `settings` have their names in `ehr.toml`, and `home` names the workspace. Raises `EhrError` if nothing is built.
    """
    with environment.borrowed():
        from ehr_pipeline.api import reading
        from ehr_pipeline.study import outstanding
        from ehr_pipeline.workspace.settings import settings_from_arguments

        with reading.open_plan(settings_from_arguments(settings)) as plan:
            return reading.results(plan, outstanding.sentences(plan))


def tune(*, model: str, approach: str, name: str, teacher: str | None = None, **settings: Any) -> Tuned:
    """Learn a variant of `approach` on half of the questions, and test it on the other half. This can spend money.

    It is written to `variants/NAME.toml`. A `teacher` is a model that adds notes. `settings` are as for `run`.
    """
    with environment.borrowed():
        from ehr_pipeline.api.tuning import Tuning

        chosen, tiers = _apart_from_tiers(settings)
        return Tuning.prepare(chosen, model, approach, name, teacher, tiers).run()


def ask(
    question: str,
    *,
    earlier: Sequence[tuple[str, str]] = (),
    model: str | None = None,
    approach: str | None = None,
    tier: int | None = None,
    **settings: Any,
) -> Answer:
    """Answer a new question with the choice, or the contestant named, just as it was measured. This can spend money.

    `earlier` has the questions and replies that it follows. `settings` are as for `run`. Raises `EhrError` if there is
    no choice, the model cannot be reached or the budget is spent.
    """
    with environment.borrowed():
        from getpass import getuser

        from ehr_pipeline.api.asking import Service
        from ehr_pipeline.workspace.settings import settings_from_arguments

        with Service.open(settings_from_arguments(settings), model, approach, tier) as service:
            return service.ask(question, earlier, {"user": getuser()})


def _apart_from_tiers(given: dict[str, Any]) -> tuple["Settings", Sequence[int | str]]:
    """The settings without the `tiers` that are given, and those. They narrow one run, and replace no setting."""
    from ehr_pipeline.workspace.settings import settings_from_arguments

    tiers = settings_from_arguments(given).tiers if given.get("tiers") else []
    return settings_from_arguments(given | {"tiers": None}), tiers
