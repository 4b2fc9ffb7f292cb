import warnings

import pytest


@pytest.fixture(autouse=True)
def _no_stray_warnings():
    """Valid input passes in silence, and an overflow on the way is a fault."""
    warnings.simplefilter("error", UserWarning)
    warnings.simplefilter("error", RuntimeWarning)
    # Whether a precision is in reach is up to the data.
    warnings.filterwarnings("ignore", "No threshold")
