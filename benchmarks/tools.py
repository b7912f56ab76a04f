"""The curated tools at 20,000 multiplied patients, beside 200 patients and beside SQL written for each call.

uv run python benchmarks/tools.py     # after benchmarks/build.py
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measuring import p95, verdict

from ehr_pipeline import suites
from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.builds.patients import stores_of
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.questions.question import Call, Question
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.suites.ehr import bank, steps
from ehr_pipeline.tools.catalog import TOOLBOXES
from ehr_pipeline.workspace.settings import Settings

GRAPH = TOOLBOXES["graph"]


def calls_of(question: Question, stores: Stores) -> list[Call]:
    made, reply = [], None
    solution = bank.SOLUTIONS.solve(question, "graph")
    try:
        while solution:
            made.append(solution.send(reply))
            reply = GRAPH.call(stores, made[-1].tool, made[-1].arguments)
    except StopIteration:
        pass
    return made


def on(stores: Stores, calls: list[Call]) -> list[Callable[[], object]]:
    return [partial(GRAPH.call, stores, call.tool, call.arguments) for call in calls]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path(".ehr/benchmarks/build"))
    work = parser.parse_args().work
    settings = Settings(home=work / "home-20000", data=work / "csv-20000", tiers=[200, 2_000, 20_000])
    build = Build(suites.available(settings)["ehr"], Cohort(settings))
    questions = [question for question in read_bank(build.folder(steps.questions)).questions if question.answer]
    with stores_of(build) as small:
        patient = [call for q in questions if q.category != "cohort" for call in calls_of(q, small)]
        patient += [Call("search_patients", {"query": q.parameters["patient_name"]}) for q in questions[:40]]
    with stores_of(build) as small, stores_of(build.at(20_000)) as large:  # opened again, so that both are cold
        at_most = p95("patient tools at 20,000", on(large, patient), warm_rounds=3)
        at_least = p95("patient tools at 200", on(small, patient), warm_rounds=3)
        verdict("patient tools, p95, 20,000 ÷ 200, cold", at_most.cold / at_least.cold, 2)
        verdict("patient tools, p95, 20,000 ÷ 200, warm", at_most.warm / at_least.warm, 2)
        cohort = [q for q in questions if q.category == "cohort" and bank.SOLUTIONS.solve(q, "graph")]
        by_tools = p95("cohort tools", on(large, [call for q in cohort for call in calls_of(q, small)]))
        queries = [next(bank.SOLUTIONS.solve(q, "sql-t2s")).arguments["query"] for q in cohort]
        with large.server.transaction() as admin:  # with parallel workers, which a model's queries do not get
            admin.execute(f"SET search_path = {large.schema}")
            by_sql = p95("the reference SQL", [partial(admin.execute, query) for query in queries])
        verdict("cohort tools ÷ SQL, p95, cold", by_tools.cold / by_sql.cold, 2)
        verdict("cohort tools ÷ SQL, p95, warm", by_tools.warm / by_sql.warm, 2)


if __name__ == "__main__":
    main()
