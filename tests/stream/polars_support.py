"""A mark for tests that give polars frames to scikit-learn's `ColumnTransformer`."""

import polars as pl
import pytest
import sklearn
from packaging.version import Version

WITH_POLARS_COLUMNS = pytest.mark.skipif(
    Version(pl.__version__).major >= 2 and Version(sklearn.__version__).release < (1, 9),
    reason="scikit-learn selects the columns of polars 2 only from 1.9 on",
)
