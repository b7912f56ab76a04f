"""Small ONNX models that the tests make, loaded by the real fastembed. They stand in for MiniLM and CLIP.

The text models average a random vector for each word. The vision model gives "bright" or "dark" that word's vector.
"""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from ehr_pipeline.assistant.assistant import Assistant
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.project import MODEL

WORDS = """cough fever warfarin pneumonia sputum ankle sprain fracture metformin diabetes lisinopril penicillin naproxen
    fibrillation hemoglobin bright dark""".split()  # noqa: SIM905
SIZE = 384
TABLE = np.vstack([np.full((1, SIZE), 1e-4), np.random.default_rng(0).normal(size=(len(WORDS), SIZE))]).astype(
    "float32"
)


def save(path, nodes, inputs, constants):
    output = helper.make_tensor_value_info("out", TensorProto.FLOAT, None)
    tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "small", inputs, [output], tensors)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)


def text_model(folder, file, pooled):
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["each" if pooled else "out"])]
    nodes += [helper.make_node("ReduceMean", ["each"], ["out"], axes=[1], keepdims=0)] * pooled
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["n", "t"]) for name in ("input_ids", "attention_mask")
    ]
    save(folder / file, nodes, inputs, {"table": TABLE})
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(["[UNK]", *WORDS])}, "[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"model_max_length": 256, "pad_token": "[UNK]"}))


@pytest.fixture(scope="session")
def small_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    text_model(folder / "text", "onnx/model.onnx", pooled=False)
    text_model(folder / "clip-text", "model.onnx", pooled=True)
    nodes = [
        helper.make_node("ReduceMean", ["pixel_values"], ["colour"], axes=[2, 3], keepdims=0),
        helper.make_node("MatMul", ["colour", "weights"], ["out"]),
    ]
    pixels = helper.make_tensor_value_info("pixel_values", TensorProto.FLOAT, ["n", 3, 8, 8])
    save(folder / "clip-vision/model.onnx", nodes, [pixels], {"weights": np.tile(TABLE[-2] - TABLE[-1], (3, 1))})
    steps = dict.fromkeys(("do_resize", "do_center_crop", "do_rescale", "do_normalize"), True)
    sizes = {"size": {"shortest_edge": 8}, "crop_size": {"height": 8, "width": 8}}
    config = (
        steps | sizes | {"image_mean": [0.5] * 3, "image_std": [0.5] * 3, "image_processor_type": "CLIPImageProcessor"}
    )
    (folder / "clip-vision/preprocessor_config.json").write_text(json.dumps(config))
    return folder


def plan(text, *orders):
    """A draft with orders, each written as its fields in order, with bars between."""
    names = ("action", "drug", "dose", "frequency", "route", "duration")
    return json.dumps({"text": text, "orders": [dict(zip(names, each.split("|"), strict=False)) for each in orders]})


AMOXICILLIN = plan("Treat it.", "start|amoxicillin|500 mg|three times daily|PO")
AUGMENTIN = plan("Treat it.", "start|Augmentin|875/125 mg|twice daily|PO")


class Script:
    """Not a model: it gives the triage, the plan, the review and the findings that a test sets."""

    def __init__(self):
        self.route, self.question, self.plan, self.review, self.findings = "plan", "", "Get a chest X-ray [1].", [], []
        self.facts, self.asked_for = [], []

    def __call__(self, request):
        system = request["messages"][0]["content"]
        if system.startswith("You route"):
            facts = [{"kind": kind, "text": text} for kind, text in self.facts]
            triage = {"route": self.route, "question": self.question, "facts": facts, "asked_for": self.asked_for}
            return json.dumps(triage)
        if system.startswith("You are the safety reviewer"):
            return json.dumps({"flags": self.review}) if isinstance(self.review, list) else self.review
        if system.startswith("You extract"):
            return json.dumps({"findings": self.findings})
        return self.plan(request) if callable(self.plan) else self.plan


@pytest.fixture
def script(project, small_models):
    project.configure(f'assistant_model = "{MODEL}"\nembedding_models = "{small_models}"\nretries = 0')
    project.endpoint.script = Script()
    return project.endpoint.script


@pytest.fixture
def assistant(script):
    with Assistant(load_settings()) as opened:
        yield opened
