"""Call one tiny kernel of a copy of the package, after running the code given as an argument."""

import json
import sys

from numba.core import event

exec(sys.argv[1])

from skonline._solver.probe import answer  # noqa: E402

with event.install_recorder("numba:compile") as compiled:
    (value,) = {answer(argument) for argument in (0, 0.0, False, None)}
print(json.dumps([value, sum(each.is_start for _, each in compiled.buffer)]))
