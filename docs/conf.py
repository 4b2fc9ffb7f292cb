"""Sphinx settings. Build the manual with ``python -m sphinx docs docs/_build``."""

import re

from docutils import nodes
from sphinx import addnodes
from sphinx.util.logging import get_node_location

import skonline

project = "skonline"
release = skonline.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "examples"]
templates_path = ["_templates"]
default_role = "literal"
smartquotes = False  # Quoted options are code.

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

autodoc_typehints = "none"  # The docstrings give the types in words.
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "gallery",
    "ignore_pattern": r"service\.py",  # A guide includes it.
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
}

html_theme = "pydata_sphinx_theme"
html_title = f"{project} {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_show_sourcelink = False
html_theme_options = {"header_links_before_dropdown": 6, "footer_start": [], "footer_end": []}
html_sidebars = {"index": []}

SUBMODULES = ["distributed", "export", "metrics", "plot", "preprocessing", "stream"]
FULL_NAMES = {
    name: f"{module.__name__}.{name}"
    for module in [skonline, *(getattr(skonline, name) for name in SUBMODULES)]
    for name in module.__all__
    if name not in SUBMODULES
}


def link_public_names(app, doctree):
    """Link code such as `FBeta(2)` to its page, so that the guides stay plain Markdown."""
    for literal in list(doctree.findall(nodes.literal)):
        name = re.split(r"[(.]", literal.astext())[0]
        if name in FULL_NAMES and isinstance(literal.parent, nodes.paragraph):
            link = addnodes.pending_xref(refdomain="py", reftype="obj", reftarget=FULL_NAMES[name])
            literal.parent.replace(literal, link)
            link += literal


def skip_request_setters(app, what, name, member, skip, options):
    """Leave out the ``set_*_request`` methods that scikit-learn adds to every estimator."""
    return True if name.startswith("set_") and name.endswith("_request") else None


def unlink_scikit_learn_manual(app, env, node, text):
    """Inherited docstrings link to scikit-learn's manual, which an offline build cannot see."""
    return text if "docstring of sklearn." in (get_node_location(node) or "") else None


def setup(app):
    app.connect("doctree-read", link_public_names)
    app.connect("autodoc-skip-member", skip_request_setters)
    app.connect("missing-reference", unlink_scikit_learn_manual)
