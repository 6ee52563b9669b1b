import numpy as np
import pytest

from jaxfs.evaluators.flips import list_flips


@pytest.mark.parametrize("rate", [0, 0.002, 0.5, 1])
@pytest.mark.parametrize("n_features", [1, 256, 700])
def test_flips_equal_numpys(n_features, rate):
    rng = np.random.default_rng(0)
    parent = rng.random(n_features) < 0.5
    masks = np.asfortranarray(parent ^ (rng.random((9, n_features)) < rate))
    np.testing.assert_array_equal(list_flips(masks, parent), np.nonzero(masks != parent))
