"""From samples to a verdict."""
