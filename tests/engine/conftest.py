import json
from pathlib import Path

import pytest

from summexp.corpus.rows import Row
from summexp.engine.decoding import decode
from summexp.engine.search import Search
from summexp.engine.summarizer import Summarizer
from summexp.models.checkpoints import resolve_checkpoint
from summexp.models.model import Model
from summexp.models.settings import DecodeSettings, TrainSettings


def read(name):
    return json.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


REFERENCE, DECODED, VALUES = map(read, ("pretrained.json", "transformers_decoding.json", "transformers_values.json"))
ROWS = [Row(**row) for row in REFERENCE["rows"]]
DOCUMENTS = [row.document for row in ROWS]


@pytest.fixture(params=["gpt2", "t5"])
def family(request):
    return request.param


@pytest.fixture(scope="package")
def model_of(folders):
    return lambda kind, **options: Model.of(resolve_checkpoint(folders[kind]), **options)


@pytest.fixture(scope="package")
def load(model_of):
    return lambda kind, precision="float32", **options: Summarizer(model_of(kind, **options), precision)


def plain(max_new_tokens=None, **settings):
    return DecodeSettings("plain", clean=False, max_new_tokens=max_new_tokens, **settings)


def texts(summaries):
    return [summary.text for summary in summaries]


def fit(model, folder, rows=ROWS, validation=ROWS, doc_weight=1.0, seed=0, log=None, **settings):
    """Leaves the state in `folder` and the model in `folder / "model"`, and gives the progress."""
    from summexp.engine.training import Training

    defaults = {"batch_size": 2, "lr": 1e-2, "validations": 1, "dropout": 0.1, "precision": "float32"}
    examples, validation = model.prompter.examples(rows), model.prompter.examples(validation)
    doc_weight *= not model.prompter.has_encoder
    training = Training(model.checkpoint, examples, validation, TrainSettings(**defaults | settings), doc_weight, seed)
    (folder / "model").mkdir(parents=True, exist_ok=True)
    progress = training.run(folder, folder / "model", log or (lambda metrics, step: None))
    model.write_settings(folder / "model")
    return progress


def weights_in(folder):
    [path] = (folder / "model").glob("*.safetensors")
    return path.read_bytes()


def loss_of(summarizer, doc_weight, rows=ROWS):
    measured = summarizer.measure(rows, scores_prompt=doc_weight > 0)
    total = sum(doc_weight * each.prompt_nll + each.summary_nll for each in measured)
    return total / sum(doc_weight * each.prompt_tokens + each.summary_tokens for each in measured)


def decoded_ids(summarizer, settings, prompts=None, end_id=None):
    prompter, cap = summarizer.model.prompter, settings.max_new_tokens
    end_id = summarizer.model.tokenizer.end_id if end_id is None else end_id
    prompts = prompter.prompts(DOCUMENTS) if prompts is None else prompts
    return decode(
        summarizer.runtime, prompts, lambda _: Search(settings, cap, end_id, prompter.summary_opening), settings, cap
    )
