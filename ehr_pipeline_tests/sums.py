"""A user's database with 60 questions, and a script by which one of its two approaches is clearly the better."""

import sqlite3
from contextlib import closing

import dagster as dg

from ehr_pipeline.orchestration import sensors
from ehr_pipeline.orchestration.definitions import build_definitions
from ehr_pipeline.orchestration.instance import open_instance
from ehr_pipeline.orchestration.partitions import CELLS, key_of
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.project import MODEL, Project, question_of

BETTER, WORSE = "sums-sql-t2s", "sums-sql-explore"


def script(request):
    """Not a model. It is right with the schema in its prompt, and for one number in three when it has to explore."""
    number = int(question_of(request).split()[2])
    return f"ANSWER: {2 * number if len(request['tools']) == 1 or number % 3 == 0 else -1}"


class Sums(Project):
    """Each cell is one call, which costs 50 cents."""

    def __init__(self, folder, endpoint, questions=60):
        super().__init__(folder, endpoint)
        endpoint.script = script
        self.execute("CREATE TABLE one AS SELECT 0 AS a")
        rows = [f"What is {n} twice?,SELECT {n} + {n} + 0 * count(*) FROM one\n" for n in range(questions)]
        (folder / "sums.csv").write_text("question,sql\n" + "".join(rows))
        self.configure()

    def execute(self, statement):
        with closing(sqlite3.connect(self.folder / "sums.db", isolation_level=None)) as database:
            database.execute(statement)

    def configure(self, top="", model="", rest="", suites='["sums"]'):
        (self.folder / "ehr.toml").write_text(
            f"suites = {suites}\nmax_turns = 1\nretries = 0\nprobe_hours = 0\n{top}\n"
            '[databases.sums]\nurl = "sqlite:///sums.db"\nquestions = "sums.csv"\ngraph = false\n'
            f'[models."{MODEL}"]\napi_base = "{self.endpoint.url}"\ninput_price = 5000\noutput_price = 0\n'
            f"{model}\n{rest}\n"
        )

    @property
    def calls(self):
        return len(self.endpoint.requests)

    def launch(self, job, approach=None, tags=None):
        """Launch a job as the UI does. Returns whether it ended green."""
        key = approach and key_of(Partition(0, MODEL, approach))
        with open_instance(load_settings()) as instance:
            definition = build_definitions(load_settings()).resolve_job_def(job)
            quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
            return definition.execute_in_process(quiet, instance, key, raise_on_error=False, tags=tags).success

    def tick(self, sensor=sensors.follow_settings, cursor=None):
        with open_instance(load_settings()) as instance:
            definitions = build_definitions(load_settings())
            with dg.build_sensor_context(instance_ref=instance.get_ref(), cursor=cursor, definitions=definitions) as on:
                return sensor.evaluate_tick(on)

    def green(self):
        """For each approach that Dagster offers, whether it is green after a tick of the free sensor."""
        self.tick()
        with open_instance(load_settings()) as instance:
            names = [key.partition(":")[0] for key in instance.get_dynamic_partitions("contestant")]
            keys = {name: key_of(Partition(0, MODEL, name)) for name in names}
            found = instance.get_status_by_partition(dg.AssetKey("scores"), list(keys.values()), CELLS) or {}
        return {name: getattr(found.get(key), "value", None) == "MATERIALIZED" for name, key in keys.items()}
