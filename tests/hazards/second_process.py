"""Running a script in a new interpreter, for what cannot be tried in that of the tests."""

import json
import os
import subprocess
import sys
from pathlib import Path

SCRIPTS = Path(__file__).parent / "scripts"
# Only so that a hang fails: nothing here is timed by it.
_PATIENCE = 900


def start(script, *arguments, **environment):
    """Start a file of ``scripts/``. A variable given as None is unset."""
    variables = {**os.environ, "OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1, **environment}
    return subprocess.Popen(
        [sys.executable, SCRIPTS / script, *map(str, arguments)],
        env={name: str(value) for name, value in variables.items() if value is not None},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """Return what a script printed as JSON. It must succeed, and warn of nothing."""
    with process:
        try:
            output, errors = process.communicate(timeout=_PATIENCE)
        finally:
            process.kill()
    assert (process.returncode, errors) == (0, ""), errors
    return json.loads(output)


def run(script, *arguments, **environment):
    return finish(start(script, *arguments, **environment))
