"""What a chapter uses to set itself up and to show its results, in the book or in any notebook."""

from singular_bayes._claims import verdict
from singular_bayes._figures import COLOURS, band, guide, plot_fit, subplots
from singular_bayes.page._explorer import explorer
from singular_bayes.page._outputs import claim, expect, figure, finding, glue, source, table
from singular_bayes.page._setup import setup

__all__ = [
    "COLOURS",
    "band",
    "claim",
    "expect",
    "explorer",
    "figure",
    "finding",
    "glue",
    "guide",
    "plot_fit",
    "setup",
    "source",
    "subplots",
    "table",
    "verdict",
]
