"""With Ollama running: TEST_OLLAMA_MODEL=smollm3-3b uv run pytest -m slow -k real_model"""

import os

import pytest

NAME, BASE = os.environ.get("TEST_OLLAMA_MODEL"), os.environ.get("OLLAMA_API_BASE", "http://localhost:11434")


@pytest.mark.slow
@pytest.mark.skipif(not NAME, reason="TEST_OLLAMA_MODEL names no model")
def test_a_real_model_answers_and_judges(project):
    model = f"ollama/{NAME}"
    project.configure("max_turns = 2", rest=f'[models."{model}"]\napi_base = "{BASE}"\nmax_tokens = 120', sample=1)
    project.ehr("run", "--model", model, "--judge", model, "--approach", "sql-t2s", "--approach", "llm-only")
    cells = project.results(models=[model], approaches=["sql-t2s", "llm-only"])
    assert len(cells) == cells["score"].count() == 2 and cells["output_tokens"].min() > 0
    assert cells["revision"].str.len_chars().min() == 12 and cells["tool_mode"][0] in ("native", "constrained")
