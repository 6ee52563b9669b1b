import pytest
from joblib import parallel_config


@pytest.fixture
def in_one_process():
    """Starting joblib's workers would take far longer than a small table's fits."""
    with parallel_config(backend="sequential"):
        yield
