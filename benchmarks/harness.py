"""The harness's own cost, at a scripted loopback endpoint that is not a model.

uv run --with inspect-ai python benchmarks/harness.py throughput
uv run python benchmarks/harness.py latency
uv run python benchmarks/harness.py rerun [--repeats 20]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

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

    def python(self, *words: str) -> tuple[float, float]:
        """Run a program. Returns its seconds, and its peak resident memory in GB."""
        self.times.clear()
        started, command = time.monotonic(), [sys.executable, *words]
        with subprocess.Popen(command, cwd=self.work, env=self.env, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
        return time.monotonic() - started, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)

    def ehr(self, words: str) -> tuple[float, float]:
        return self.python("-m", "ehr_pipeline", *words.split())

    def cells_a_second(self) -> float:
        """Each cell is two calls."""
        return len(self.times) / 2 / self.calling()

    def calling(self) -> float:
        """From the first request to the last."""
        return max(self.times) - min(self.times)


def throughput(stage: Stage, _: argparse.Namespace) -> None:
    """LiteLLM knows the name gpt-4o, so that model goes through it, to the same scripted endpoint."""
    stage.ehr("build --tier 200")
    questions = subprocess.check_output([sys.executable, "-m", "ehr_pipeline", "questions"], env=stage.env, text=True)
    (stage.work / "questions.json").write_text(
        json.dumps([json.loads(line)["question"] for line in questions.splitlines()])
    )
    stage.python(str(Path(__file__).with_name("with_inspect.py").absolute()))
    theirs = stage.cells_a_second()
    print(f"inspect-ai: {theirs:.1f} cells a second ({len(stage.times):,} calls)")
    for way, model, target in (("direct", "openai/scripted", 8), ("through LiteLLM", "openai/gpt-4o", 3)):
        stage.ehr(f"run --model {model} --approach sql-t2s --repeats 2 --concurrency 32")
        print(f"{way}: {stage.cells_a_second():.1f} cells a second ({len(stage.times):,} calls)")
        verdict(f"cells a second ÷ inspect-ai's, {way}", stage.cells_a_second() / theirs, target, at_least=True)


def latency(stage: Stage, _: argparse.Namespace) -> None:
    stage.ehr("build --tier 200")
    stage.ehr("run --model openai/scripted --concurrency 32")
    print(f"1,670 cells, {len(stage.times)} calls, {stage.calling() + 1:.1f} s")
    verdict("first call to last ÷ (calls × 1 s ÷ 32)", (stage.calling() + 1) / (len(stage.times) / 32), 1.1)


def rerun(stage: Stage, given: argparse.Namespace) -> None:
    stage.ehr("build --tier 200")
    models = " ".join(f"--model openai/scripted-{number}" for number in range(15))
    run = f"run {models} --approach sql-t2s --repeats {given.repeats} --concurrency 32"
    seconds, memory = stage.ehr(run)
    print(f"the first run: {len(stage.times) // 2:,} cells in {seconds:.0f} s, peak {memory:.2f} GB")
    times = []
    for name, words in (("an unchanged run", run), ("ehr status", "status")):
        seconds, memory = map(median, zip(*(stage.ehr(words) for _ in range(3)), strict=True))
        print(f"{name}: {seconds:.2f} s, peak {memory:.2f} GB, {len(stage.times)} calls")
        times.append(seconds)
    verdict("an unchanged run ÷ ehr status", times[0] / times[1], 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["throughput", "latency", "rerun"])
    parser.add_argument("--work", type=Path, default=Path(".ehr/benchmarks/harness"))
    parser.add_argument("--repeats", type=int, default=20, help="for rerun: each gives 5,010 cells")
    arguments = parser.parse_args()
    with Endpoint(script) as server:
        stage = Stage(arguments.work.absolute(), server, float(arguments.benchmark == "latency"))
        globals()[arguments.benchmark](stage, arguments)
