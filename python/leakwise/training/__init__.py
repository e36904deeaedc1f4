"""Fitting the verdict rule, training networks, and adapting. Only what touches a network needs torch."""
