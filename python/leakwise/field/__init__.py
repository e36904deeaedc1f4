"""Tools for the field: which site to visit, where to dig, and why."""
