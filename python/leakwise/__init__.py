"""Tell from sound whether a pipe leaks.

Start with `Detector` for one recording or a live feed, and `score_to_table` for an archive. Each command has a function
here: `explain`, `survey`, `locate_files`, `evaluate`, `adapt`, `train`, `reproduce`, `info` and the simulators.
"""

import lazy_loader

__version__ = "0.2.0"

# The public names are listed once, in __init__.pyi. Each loads on first use, so that importing leakwise stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
