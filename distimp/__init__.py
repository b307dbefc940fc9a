"""Which stock factors matter, and when: purged, clustered feature importance on Dask."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so that `distimp --help` imports no heavy library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
