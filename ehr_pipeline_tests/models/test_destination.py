"""Which hosts get a model's requests and its key. Every server is the test's own, on loopback."""

import asyncio
import ssl
import subprocess
from contextlib import suppress

import pytest

from ehr_pipeline.models.destination import NO_KEY, api_key
from ehr_pipeline.models.faults import ProviderError, StoppedError
from ehr_pipeline.models.guard import Guard
from ehr_pipeline.models.identity import Identity, Observed
from ehr_pipeline.workspace.settings import ModelSettings
from ehr_pipeline_tests.endpoint import Endpoint, Raw
from ehr_pipeline_tests.models.test_providers import IDS

pytestmark = pytest.mark.usefixtures("only_own_endpoints")

OTHERS = ("openai", "hosted_vllm", "lm_studio", "litellm_proxy", "mistral", "xai", "together_ai", "fireworks_ai")
NAMES = [*IDS.values(), "openai/gpt-5-pro", "azure/gpt-5-pro", "azure_ai/ours", *(f"{each}/ours" for each in OTHERS)]
KEY = "sk-not-a-real-key"


def ask(endpoint, name, guard=None, **settings):
    model = endpoint.model(name, retries=0, context_window=8192, **settings)
    model.client.guard = guard or Guard()
    return asyncio.run(model.reply([{"role": "user", "content": "Ada"}], [], 60))


def heard(endpoint):
    return [request for request in endpoint.requests if "Ada" in str(request)]


@pytest.fixture(autouse=True)
def _ollama_on_loopback(monkeypatch):
    """LiteLLM asks the Ollama of the environment about a model, whatever its api_base."""
    with Endpoint(lambda _: Raw(200, {})) as ollama:
        monkeypatch.setenv("OLLAMA_API_BASE", ollama.root)
        yield


@pytest.mark.parametrize("name", NAMES)
def test_a_base_without_api_key_env_gets_no_key_and_cannot_redirect_past_the_guard(name, monkeypatch):
    provider = name.partition("/")[0].upper()
    for variable in (f"{provider}_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "AZURE_AD_TOKEN"):
        monkeypatch.setenv(variable, KEY)
    with Endpoint(lambda _: "Hello") as other, Endpoint(lambda _: Raw(307, b"", {"Location": other.url})) as base:
        with pytest.raises(StoppedError, match=f"127.0.0.1:{other.server_port}"):
            ask(base, name, Guard([f"localhost:{base.server_port}"]))
        assert len(heard(base)) == 1 and heard(other) == []
        assert "not-a-real" not in str(base.requests + other.requests)


@pytest.mark.parametrize("name", ["openai/ours", IDS["openai"], IDS["anthropic"]])
def test_the_base_that_the_environment_pairs_with_a_key_gets_it_and_a_redirect_does_not(name, monkeypatch):
    provider = name.partition("/")[0].upper()
    with Endpoint(lambda _: "Hello") as other, Endpoint(lambda _: Raw(307, b"", {"Location": other.url})) as base:
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
        monkeypatch.setenv(f"{provider}_BASE_URL", base.url)
        with suppress(ProviderError):
            ask(base, name)
        assert KEY in str(base.requests) and heard(other) and KEY not in str(other.requests)


@pytest.mark.parametrize(
    ("name", "base", "is_own"),
    [
        ("openai/ours", "https://api.openai.com/v1", True),
        ("openai/ours", "http://api.openai.com/v1", False),
        ("openai/ours", "https://api.openai.com.example.org/v1", False),
        ("groq/ours", "https://api.openai.com/v1", False),
        ("azure/ours", "https://clinic.openai.azure.com", True),
        ("bedrock/ours", "https://bedrock-runtime.eu-west-1.amazonaws.com", True),
        ("bedrock/ours", "https://anyones.s3.amazonaws.com", False),
    ],
)
def test_a_providers_own_host_may_have_its_key(name, base, is_own, monkeypatch):
    """Only the key is worked out. No client is made."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert (api_key(Identity(name, ModelSettings(api_base=base), 0, Observed())) != NO_KEY) == is_own


@pytest.mark.parametrize("name", ["openai/ours", IDS["openai"], "hosted_vllm/ours"])
def test_a_host_that_no_proxy_exempts_is_reached_directly(name, monkeypatch):
    with Endpoint(lambda _: "Hello") as base, Endpoint(lambda _: "Hello") as proxy:
        monkeypatch.setenv("http_proxy", proxy.root)
        monkeypatch.setenv("no_proxy", ".127.0.0.1")
        ask(base, name, Guard([f"localhost:{base.server_port}"]))
        assert heard(base) and proxy.requests == []


def test_a_provider_for_which_litellm_takes_no_client_gets_no_sensitive_records():
    with Endpoint(lambda _: "Hello") as base:
        with pytest.raises(StoppedError, match="allow_hosts cannot be checked"):
            ask(base, "oobabooga/ours", Guard(["localhost"]))
        assert heard(base) == []
        assert ask(base, "oobabooga/ours").content == "Hello"


@pytest.mark.parametrize("name", ["openai/ours", "hosted_vllm/ours"])
def test_a_certificate_that_is_not_trusted_is_named_with_its_remedy(name, tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = Endpoint(lambda _: "Hello")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with server:
        base = server.url.replace("http:", "https:")
        with pytest.raises(StoppedError, match=r"certificate is not trusted \(self.signed.*REQUESTS_CA_BUNDLE"):
            ask(server, name, api_base=base)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
        assert ask(server, name, api_base=base).content == "Hello"
