"""The experiments of both papers. `catalogue` lists them without NumPy or torch, and `reproduce` runs them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
