"""Which sites a crew should visit, from many loggers over many nights.

`run` gathers results; `readings`, `loggers` and `placing` give each to a site and `nights` sums them up; `history`
follows a site against its baseline; `ranking` and `reasons` give its status; `files` and `report` write it all out.
"""

from leakwise.field.survey.findings import Visit
from leakwise.field.survey.history import Episode
from leakwise.field.survey.incidents import Incident
from leakwise.field.survey.nights import Night
from leakwise.field.survey.outcome import Survey
from leakwise.field.survey.placing import Unmatched
from leakwise.field.survey.policy import Policy
from leakwise.field.survey.run import survey
from leakwise.field.survey.site import Site

__all__ = ["Episode", "Incident", "Night", "Policy", "Site", "Survey", "Unmatched", "Visit", "survey"]
