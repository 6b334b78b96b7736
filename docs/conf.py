"""The manual's settings."""

from importlib.metadata import version as installed

project = html_title = "scorewood"
release = installed(project)
extensions = [
    "matplotlib.sphinxext.plot_directive",
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.doctest",
    "sphinx.ext.napoleon",
]
html_theme = "furo"
html_show_copyright = False
default_role = "literal"
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
    "inherited-members": "RegressorMixin, BaseEstimator",
    "exclude-members": "get_metadata_routing, set_fit_request, set_predict_request, set_score_request",
}
plot_formats = [("png", 100)]
plot_html_show_formats = plot_html_show_source_link = False
