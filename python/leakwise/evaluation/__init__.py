"""Honest figures: by site, with intervals and a baseline. Needs no torch."""
