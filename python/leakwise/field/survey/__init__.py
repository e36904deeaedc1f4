"""Which sites a crew should visit, from many loggers over many nights."""

from leakwise.field.survey.nights import Night
from leakwise.field.survey.outcome import Survey
from leakwise.field.survey.placing import Unmatched
from leakwise.field.survey.ranking import Site
from leakwise.field.survey.run import survey

__all__ = ["Night", "Site", "Survey", "Unmatched", "survey"]
