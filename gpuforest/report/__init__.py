"""Results as self-contained HTML pages.

forest                       the page of a fitted forest; `cohort` and `signature` are the others
findings                     what its sections share
accuracy, features, samples  the sections
tasks                        the parts of them that depend on the task
settings                     the last section: how to grow the forest again
blocks, pictures, names      what sections are made of
fonts                        small copies of fonts, for writing PDF files quickly
page                         the sections in the template, and the page in its file
"""

from gpuforest.report.forest import write_report

__all__ = ["write_report"]
