"""Find which columns of a table a model needs."""

import lazy_loader

from jaxfs._utils.forks import watch_for_forks

__version__ = "0.3.0"

# The public names are listed in __init__.pyi and load on first use, so that `jaxfs --help` needs no JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

watch_for_forks()
