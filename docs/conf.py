"""Sphinx's settings for the manual. ``make docs`` builds it in build/docs."""

import sys
from pathlib import Path

from sphinx.application import Sphinx

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "kernels")]  # describe this checkout, whatever is installed

project = html_title = "gpuforest"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["README.md", "site"]  # index.rst includes README.md as the home page

# The pages are plain Markdown, so that they also read well in a repository browser.
myst_heading_anchors = 4
myst_url_schemes = ["http", "https"]
highlight_language = "none"
smartquotes_action = "D"  # dashes only: quotes stay straight, so that values can be copied

# The API reference. A `name` in a docstring becomes a link if it has an entry.
default_role = "py:obj"
templates_path = ["site"]
add_function_parentheses = False
maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"
autodoc_typehints = "none"  # the docstrings say more than "Any" does
autodoc_preserve_defaults = True
autodoc_member_order = "groupwise"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator, _SetOutputMixin, ndarray, tuple",
}
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_param = False
napoleon_use_rtype = False

#: Members through which gpuforest's packages work together, and which are not for users.
INTERNAL = {
    *("backend", "classes", "feature_labels", "row_labels", "trees", "counted_rows", "column_of"),
    *("every_row", "move_to", "proximity_for_maps", "loss_increases_of", "layer_importances"),
    *("fit_with", "checked_parameters", "local_executor", "read_fit_data", "labels_for"),
    *("fitted_fields", "restore", "fitted_forest_", "count_oob_votes", "fit_encoded", "restored"),
    *("scored", "remarks", "written", "in_words", "checked_once", "task_kind"),
}

html_theme = "furo"
html_static_path = ["site/manual.css"]
html_css_files = ["manual.css"]
html_search_scorer = str(ROOT / "docs" / "site" / "search_scores.js")
html_copy_source = html_show_copyright = html_use_index = html_domain_indices = False


def skip_member(app: Sphinx, kind: str, name: str, *_: object) -> bool | None:
    """Leave out internal members, and the methods that scikit-learn adds for metadata routing."""
    return True if name in INTERNAL or name.endswith(("_request", "_routing")) else None


def setup(app: Sphinx) -> None:
    app.connect("autodoc-skip-member", skip_member)
