"""Our default request against every current model in LiteLLM's table that takes tools. No provider is contacted."""

import asyncio
import re
from datetime import date

import pytest

from ehr_pipeline.models import gateway, litellm_transport
from ehr_pipeline.models.faults import ProviderError, StoppedError
from ehr_pipeline.models.identity import Identity, Observed
from ehr_pipeline.models.reply import Tool
from ehr_pipeline.models.request import for_turn
from ehr_pipeline.tools.catalog import TOOLBOXES
from ehr_pipeline.workspace.settings import ModelSettings
from ehr_pipeline_tests.endpoint import Endpoint, Raw

pytestmark = pytest.mark.usefixtures("only_own_endpoints")

PROVIDERS = ("anthropic", "openai", "gemini", "bedrock", "azure", "openrouter", "deepseek", "groq", "mistral", "ollama")
TABLE_DATE = date(2026, 12, 1)
"""A model that was withdrawn by this day is not current."""
MESSAGES = [{"role": "system", "content": "Rules."}, {"role": "user", "content": "How many?"}]
TOOLS = [Tool(name, tool.description, tool.schema) for name, tool in TOOLBOXES["graph"].tools.items()]


def current_models(provider):
    found = set()
    for name, row in gateway.load().model_cost.items():
        is_listed = re.fullmatch(rf"{provider}(_converse|-.*)?", row.get("litellm_provider", ""))
        takes_tools = row.get("mode") in ("chat", "responses") and row.get("supports_function_calling")
        is_regional_price = re.match(r"bedrock/[a-z]{2}-[a-z-]+-\d/", name)  # of a model that has a row of its own
        if is_regional_price:
            continue
        if is_listed and takes_tools and row.get("deprecation_date", "9999") > TABLE_DATE.isoformat():
            found.add(f"{provider}/{name.removeprefix(f'{provider}/')}")
    assert found
    return sorted(found)


@pytest.mark.parametrize(
    "provider", [pytest.param(name, marks=[pytest.mark.slow] if name == "bedrock" else []) for name in PROVIDERS]
)
def test_litellm_sends_our_default_request_for_every_model(provider, monkeypatch):
    async def walk(endpoint):
        faults = {}
        for name in current_models(provider):
            endpoint.requests.clear()
            model = endpoint.model(name, retries=0, api_key_env="TEST_KEY", context_window=100_000)
            with pytest.raises((ProviderError, StoppedError)) as raised:
                await model.reply(list(MESSAGES), TOOLS, 60)
            sent = [request for request in endpoint.requests if not request["path"].endswith("/api/show")]
            if len(sent) != 1 or "search_patients" not in str(sent[0]):
                faults[name] = str(raised.value)
            elif "/responses" in sent[0]["path"] and any(tool["strict"] is not False for tool in sent[0]["tools"]):
                faults[name] = "its tools may be made strict"
        return faults

    with Endpoint(lambda request: Raw(418, {"error": {"message": "It has arrived."}})) as endpoint:
        monkeypatch.setenv("TEST_KEY", "sk-not-a-real-key")
        monkeypatch.setenv("ANTHROPIC_AWS_WORKSPACE_ID", "not-a-real-workspace")
        monkeypatch.setenv("OLLAMA_API_BASE", endpoint.root)
        assert asyncio.run(walk(endpoint)) == {}


def test_litellm_takes_our_default_arguments_for_every_model_of_vertex():
    """A request to Vertex starts by fetching a token from Google, so here only its arguments are checked."""
    for name in current_models("vertex_ai"):
        identity = Identity(name, ModelSettings(), 0.0, Observed())
        arguments = litellm_transport.arguments(identity, for_turn(identity, "native", MESSAGES, TOOLS))
        arguments["model"] = name.partition("/")[2]
        accepted = gateway.load().get_optional_params(custom_llm_provider="vertex_ai", **arguments)
        assert "search_patients" in str(accepted), name
