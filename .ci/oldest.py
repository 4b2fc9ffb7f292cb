"""Print pip constraints that hold the numerical dependencies at the floors in pyproject.toml."""

import tomllib
from pathlib import Path

HELD = ("numba", "numpy", "scikit-learn", "scipy")

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
floors = dict(requirement.split(">=") for requirement in project["dependencies"])
for name in HELD:
    print(f"{name}=={floors[name]}.*")
# Recent releases of pyarrow cannot be imported beside NumPy 1, and do not declare it.
print("pyarrow<21")
# The oldest scikit-learn finds column names through a protocol that polars 2 no longer has.
print("polars<2")
# pandas 3 refuses to make sparse frames with the oldest SciPy.
print("pandas<3")
