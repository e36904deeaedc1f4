"""Labelled recordings, their copies, and splits that keep each site on one side."""
