"""Sphinx settings. Build the manual with ``python -m sphinx docs docs/_build``."""

from importlib import metadata

from sphinx.util.logging import get_node_location

project = "skonline"
release = metadata.version(project)

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
exclude_patterns = ["_build"]
default_role = "literal"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

autodoc_typehints = "none"  # The docstrings give the types in words.
autosummary_generate = False  # The tables link to the entries on the same page.
numpydoc_show_class_members = False

html_show_copyright = False
html_theme_options = {"page_width": "1100px"}


def skip_request_setters(app, what, name, member, skip, options):
    """Leave out the ``set_*_request`` methods that scikit-learn adds to every estimator."""
    return True if name.startswith("set_") and name.endswith("_request") else None


def unlink_scikit_learn_manual(app, env, node, text):
    """Inherited docstrings link to scikit-learn's manual, which an offline build cannot see."""
    return text if "docstring of sklearn." in (get_node_location(node) or "") else None


def setup(app):
    app.connect("autodoc-skip-member", skip_request_setters)
    app.connect("missing-reference", unlink_scikit_learn_manual)
