"""Where a leak lies between two sensors."""

from leakwise.field.location.locating import Location, locate, locate_files

__all__ = ["Location", "locate", "locate_files"]
