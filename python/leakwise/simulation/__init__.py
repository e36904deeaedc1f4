"""Simulated, labelled recordings."""
