"""Write the snapshot of public names and signatures: ``python tests/stored/public_api.py``.

Run it after adding to the interface, so that the addition is guarded too.
"""

import importlib
import inspect
import json
import pkgutil
from pathlib import Path

import skonline

SNAPSHOT = Path(__file__).with_suffix(".json")


def _parameters(function):
    signature = inspect.signature(function)
    plain = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(inspect.Signature([p for p in plain if p.name != "self"]))


def _members(cls):
    """Yield the public members that skonline wrote. The others change with scikit-learn."""
    for name in dir(cls):
        owner = next(owner for owner in cls.__mro__ if name in vars(owner))
        is_request = name.startswith("set_") and name.endswith("_request")
        if owner.__module__.startswith("skonline") and not (name[0] == "_" or is_request):
            yield name, getattr(cls, name)


def public_api():
    """Return the signature of each public callable, and "attribute" for any other name."""
    submodules = (found.name for found in pkgutil.iter_modules(skonline.__path__, "skonline."))
    objects = {}
    for module_name in ("skonline", *(name for name in submodules if "._" not in name)):
        module = importlib.import_module(module_name)
        for name in module.__all__:
            value = objects[f"{module_name}.{name}"] = getattr(module, name)
            if inspect.isclass(value):
                objects |= {f"{module_name}.{name}.{key}": m for key, m in _members(value)}
    return {
        name: _parameters(value) if callable(value) else "attribute"
        for name, value in sorted(objects.items())
    }


if __name__ == "__main__":
    SNAPSHOT.write_text(json.dumps(public_api(), indent=1) + "\n")
