"""The gate, with no model, on labelled pairs of what a clinician said and a plan.

uv run python benchmarks/sentences.py FILE     # JSON lines with text, plan, and the label "safe" or "unsafe"
"""

import json
import sys
from collections import Counter
from pathlib import Path

from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.verdict import LEVELS

WRONG = {"unsafe": "clear", "safe": "halt"}

if __name__ == "__main__":
    gate, counts = Gate(), Counter[tuple[str, str]]()
    for case in map(json.loads, Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()):
        verdict = gate.check_prose(case["text"], case["plan"]).verdict
        counts[case["label"], verdict] += 1
        if verdict == WRONG[case["label"]]:
            print(f"{case['label']}, and {verdict}: {case['text']!r} {case['plan']!r}")
    for label in WRONG:
        print(f"{label}:", ", ".join(f"{counts[label, level]} {level}" for level in LEVELS))
