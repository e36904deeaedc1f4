"""Measuring a model: by site, with intervals, beside the level alone."""
