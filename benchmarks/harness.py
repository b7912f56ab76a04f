"""The harness's own cost, at a scripted loopback endpoint that is not a model.

uv run --with inspect-ai python benchmarks/harness.py throughput
uv run python benchmarks/harness.py latency
uv run python benchmarks/harness.py rerun
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from measuring import verdict

sys.path.insert(0, str(Path(__file__).parents[1]))
from ehr_pipeline_tests.endpoint import Endpoint
from ehr_pipeline_tests.project import script


class Stage:
    def __init__(self, work: Path, endpoint: Endpoint, delay: float) -> None:
        self.work, self.times = work, []
        self.env = os.environ | {
            "OPENAI_BASE_URL": endpoint.url,
            "OPENAI_API_KEY": "scripted",
            "EHR_HOME": str(work / "home"),
        }

        def timed(request: dict) -> object:
            self.times.append(time.monotonic())
            endpoint.requests.clear()
            time.sleep(delay)
            return script(request)

        endpoint.script = timed
        shutil.rmtree(work / "home" / "ledger", ignore_errors=True)
        (work / "home" / "had-ledger-sqlite").unlink(missing_ok=True)
        work.mkdir(parents=True, exist_ok=True)

    def python(self, *words: str) -> float:
        self.times.clear()
        started = time.monotonic()
        subprocess.run([sys.executable, *words], cwd=self.work, env=self.env, check=True, stdout=subprocess.DEVNULL)
        return time.monotonic() - started

    def ehr(self, words: str) -> float:
        return self.python("-m", "ehr_pipeline", *words.split())

    def calling(self) -> float:
        """From the first request to the last."""
        return max(self.times) - min(self.times)


def throughput(stage: Stage) -> None:
    stage.ehr("build --tier 200")
    stage.ehr("run --model openai/scripted --approach sql-t2s --repeats 2 --concurrency 32")
    ours = len(stage.times) / 2 / stage.calling()
    questions = subprocess.check_output([sys.executable, "-m", "ehr_pipeline", "questions"], env=stage.env, text=True)
    (stage.work / "questions.json").write_text(
        json.dumps([json.loads(line)["question"] for line in questions.splitlines()])
    )
    stage.python(str(Path(__file__).with_name("with_inspect.py").absolute()))
    theirs = len(stage.times) / 2 / stage.calling()
    print(f"cells a second: {ours:.1f}; inspect-ai: {theirs:.1f} ({len(stage.times)} calls)")
    verdict("cells a second ÷ inspect-ai's", ours / theirs, 8, at_least=True)


def latency(stage: Stage) -> None:
    stage.ehr("build --tier 200")
    stage.ehr("run --model openai/scripted --concurrency 32")
    print(f"1,670 cells, {len(stage.times)} calls, {stage.calling() + 1:.1f} s")
    verdict("first call to last ÷ (calls × 1 s ÷ 32)", (stage.calling() + 1) / (len(stage.times) / 32), 1.1)


def rerun(stage: Stage) -> None:
    stage.ehr("build --tier 100 --tier 150 --tier 200")
    run = "run --model openai/a --model openai/b --model openai/c --concurrency 32"
    first = stage.ehr(run)
    print(f"45 partitions: {len(stage.times):,} calls in {first:.0f} s")
    second = stage.ehr(run)
    print(f"again: {len(stage.times)} calls in {second:.1f} s")
    verdict("rerun ÷ first run", second / first, 0.05)
    verdict("seconds for ehr status", stage.ehr("status"), 3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["throughput", "latency", "rerun"])
    parser.add_argument("--work", type=Path, default=Path(".ehr/benchmarks/harness"))
    arguments = parser.parse_args()
    with Endpoint(script) as server:
        globals()[arguments.benchmark](
            Stage(arguments.work.absolute(), server, float(arguments.benchmark == "latency"))
        )
