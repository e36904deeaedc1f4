"""From a map grid's eastings and northings to latitude and longitude."""

from itertools import product

from leakwise._support.errors import LeakwiseError
from leakwise._support.extras import require
from leakwise.field.survey.cells import grid_readings

_MARGIN_DEGREES = 2.0  # Grids are used a little beyond their stated area.


class Grid:
    """A coordinate reference system, such as "EPSG:27700"."""

    def __init__(self, crs: str) -> None:
        pyproj = require("pyproj", "maps", "Reading eastings and northings")
        try:
            self._crs = pyproj.CRS.from_user_input(crs)
            self._to_degrees = pyproj.Transformer.from_crs(self._crs, "EPSG:4326", always_xy=True)
        except pyproj.exceptions.ProjError as error:
            raise LeakwiseError(f"crs={crs!r} names no map grid. Give its EPSG code, such as EPSG:27700.") from error

    def position(self, easting: str, northing: str) -> tuple[float, float]:
        """Latitude and longitude in WGS 84 degrees. Raises ValueError with the cause."""
        # Nobody gives a position to the millimetre next to the grid's origin, so the larger reading comes first.
        for east, north in product(
            *(sorted(grid_readings(text), key=abs, reverse=True) for text in (easting, northing))
        ):
            longitude, latitude = self._to_degrees.transform(east, north)
            if self._covers(latitude, longitude):
                return round(latitude, 7), round(longitude, 7)
        raise ValueError(f"it lies outside the area of {self._crs.name}")

    def _covers(self, latitude: float, longitude: float) -> bool:
        west, south, east, north = self._crs.area_of_use.bounds if self._crs.area_of_use else (-180, -90, 180, 90)
        width = east - west if east > west else east - west + 360
        is_between_sides = (longitude - west + _MARGIN_DEGREES) % 360 <= width + 2 * _MARGIN_DEGREES
        return is_between_sides and south - _MARGIN_DEGREES <= latitude <= north + _MARGIN_DEGREES
