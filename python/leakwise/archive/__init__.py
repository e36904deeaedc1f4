"""Scoring many recordings: in parallel, resumably, into tables."""

from leakwise.archive.cpus import allowed_cpus
from leakwise.archive.run import score_archive, score_to_table
from leakwise.archive.summary import Summary
from leakwise.archive.tables import is_results_table, read_results

__all__ = [
    "Summary",
    "allowed_cpus",
    "is_results_table",
    "read_results",
    "score_archive",
    "score_to_table",
]
