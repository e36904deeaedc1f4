"""Helpers that know nothing of leaks: errors, extras, safe output, progress and settings."""
