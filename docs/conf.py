"""The manual as a site: `make docs`. Its source is the repository, so links are as on disk."""

import re

from sphinx.application import Sphinx

project = "brewlens"
root_doc = "README"
include_patterns = ["README.md", "config/README.md", "docs/*.md", "resources/*.md"]
exclude_patterns = [".*", "results*", "site", "src", "tests"]  # Only so that they are not walked.

extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_enable_extensions = ["html_image"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"

html_theme = "furo"
html_title = project
html_copy_source = html_show_copyright = False


def add_sidebar(_: Sphinx, page: str, source: list[str]) -> None:
    """The README's table of pages is the site's table of contents."""
    if page == root_doc:
        table = source[0].partition("## Documentation")[2].partition("\n## ")[0]
        for caption, links in re.findall(r"^\| (.+?) \| (\[.+) \|$", table, re.MULTILINE):
            pages = "\n".join(re.findall(r"\]\((.+?)\)", links))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n"


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_sidebar)
