import sys

import pytest
from numpy.testing import assert_allclose
from second_process import run


@pytest.mark.skipif(sys.platform == "win32", reason="a process cannot send itself Ctrl-C")
def test_ctrl_c_stops_a_long_call_soon_and_loses_nothing():
    report = run("interrupt.py")
    assert report["fit_kept_the_model"]
    assert 10 < report["rows_seen"] < 60_000
    assert_allclose(*report["scores"], rtol=1e-9, atol=1e-9)
    assert {call: delay for call, delay in report["delays"].items() if delay > 0.5} == {}
