import pytest

from summexp.metrics.settings import COSTLY, EvalSettings
from tests.metrics.tiny_encoders import write_tiny_encoder


def tiny_settings(folder):
    judge, encoder = write_tiny_encoder(folder / "judge", "deberta-v2"), write_tiny_encoder(folder / "encoder", "bert")
    return EvalSettings(metrics=list(COSTLY), judge=judge, encoder=encoder)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Settings that ask for every metric, from tiny models."""
    return tiny_settings(tmp_path_factory.mktemp("encoders"))
