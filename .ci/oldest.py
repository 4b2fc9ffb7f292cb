"""Print pip constraints that hold the numerical libraries and Dask at their declared floors."""

import tomllib
from pathlib import Path

HELD = ("numba", "numpy", "scikit-learn", "scipy")

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
floors = dict(requirement.split(">=") for requirement in project["dependencies"])
for name in HELD:
    print(f"{name}=={floors[name]}.*")
(dask,) = project["optional-dependencies"]["dask"]
print(f"dask=={dask.split('>=')[1]}.*")
# Recent releases of pyarrow cannot be imported beside NumPy 1, and do not declare it.
print("pyarrow<21")
# pandas 3 refuses to make sparse frames with the oldest SciPy.
print("pandas<3")
