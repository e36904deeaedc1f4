"""Where a leak lies between two sensors."""

from leakwise.field.location.files import locate_files, measure_speed_files
from leakwise.field.location.locating import locate
from leakwise.field.location.pipe import Section
from leakwise.field.location.result import Location
from leakwise.field.location.speed_measurement import MeasuredSpeed, measure_speed

__all__ = ["Location", "MeasuredSpeed", "Section", "locate", "locate_files", "measure_speed", "measure_speed_files"]
