import gc
import json
from pathlib import Path

import pytest

from summexp.corpus.rows import Row
from summexp.models.settings import TrainSettings
from tests.tiny_models import write_tiny_gpt2, write_tiny_t5

REFERENCE = json.loads(Path(__file__).with_name("pretrained.json").read_text(encoding="utf-8"))
DECODED = json.loads(Path(__file__).with_name("transformers_decoding.json").read_text(encoding="utf-8"))
ROWS = [Row(**row) for row in REFERENCE["rows"]]
DOCUMENTS = [row.document for row in ROWS]


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("checkpoints")
    return {
        "gpt2": write_tiny_gpt2(root / "gpt2"),
        "t5": write_tiny_t5(root / "t5"),
        "flan": write_tiny_t5(root / "flan", gated=True),
    }


@pytest.fixture(params=["gpt2", "t5", "flan"])
def kind(request):
    return request.param


@pytest.fixture(params=["gpt2", "t5"])
def family(request):
    return request.param


@pytest.fixture(scope="package")
def load(folders):
    from summexp.models.summarizer import Summarizer

    gc.freeze()  # every load collects garbage, and would scan all of TensorFlow
    yield lambda kind, precision="float32", **options: Summarizer.load(folders[kind], precision, **options)
    gc.unfreeze()


def fit(model, state_dir, rows=ROWS, validation=ROWS, doc_weight=1.0, seed=0, log=None, **settings):
    """Returns the report and the logged points."""
    points = []
    settings = TrainSettings(**{"batch_size": 2, "lr": 1e-2, "validations": 1} | settings)
    report = model.fit(rows, validation, settings, doc_weight, seed, state_dir, log or (lambda *p: points.append(p)))
    return report, points


def weights_of(model):
    return [weight.variable.numpy().tobytes() for weight in model.network.weights]


def decoded_ids(model, settings):
    from summexp.models.decoding import decode

    return decode(model.network, model.prompter.prompts(DOCUMENTS), settings, settings.max_new_tokens)
