"""What is asked of a model, which is in its cells' keys."""

import pytest

from ehr_pipeline.models.identity import Identity, Observed
from ehr_pipeline.workspace.settings import ModelSettings


@pytest.mark.parametrize(
    ("name", "settings", "asked"),
    [
        ("gemini/gemini-2.5-flash", {}, {"temperature": 0}),
        ("gemini/gemini-3.1-pro-preview", {}, {}),
        ("gemini/gemini-3.1-pro-preview", {"temperature": 0}, {"temperature": 0}),
        ("gemini/gemini-3.6-flash", {}, {"temperature": 0}),  # which was never sent, so its cells stay done
        ("openai/ours", {"context_window": 4096, "max_tokens": 4000}, {"temperature": 0, "max_tokens": 4000}),
        ("openai/ours", {"context_window": 4096, "max_tokens": 4096}, {"temperature": 0, "max_tokens": 4095}),
    ],
)
def test_sampling(name, settings, asked):
    assert Identity(name, ModelSettings(**settings), 0, Observed()).sampling() == asked
