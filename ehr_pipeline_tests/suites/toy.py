"""A whole suite in one file, outside the package: sums of numbers, with no patients. Run it as the `ehr` command."""

import os

from ehr_pipeline import suites
from ehr_pipeline.approaches.approach import PromptApproach
from ehr_pipeline.builds.step import Made, Outcome, check, step
from ehr_pipeline.cli import main
from ehr_pipeline.questions.bank import Bank, read_bank, write_bank
from ehr_pipeline.questions.question import Question
from ehr_pipeline.study.suite import Suite, Task, Traits


@step(key=lambda build: {"count": os.environ.get("SUMS", "3"), "error": os.environ.get("ERROR", "0")}, group="toy")
def sums(build):
    """Questions on the sum of a number and itself."""
    asked = {name: int(value) for name, value in sums.key(build).items()}
    questions = [
        Question(f"sum-{n}", "sums", f"sum-{n}", f"What is {n} + {n}?", "count", n + n + asked["error"])
        for n in range(1, asked["count"] + 1)
    ]
    return Made(build.store(sums, lambda out: write_bank(Bank(questions, []), out)))


@check(sums)
def sums_are_even(build):
    """Each gold answer is even."""
    return Outcome([f"{each.id} is odd." for each in read_bank(build.folder(sums)).questions if each.answer % 2])


def open_task(settings, built, listings):
    bank = read_bank(built.folder(settings.workspace, "sums"))
    return Task(bank, {"mental": PromptApproach("You add numbers.", None, settings)})


TOY = Suite(
    name="toy", steps=[sums], checks=[sums_are_even], approaches=[Traits("mental", "No tools.")], open=open_task
)

if __name__ == "__main__":
    suites.register(TOY)
    main()
