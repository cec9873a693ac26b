"""Novel object captioning with PyTorch Lightning.

`__init__.pyi` lists the public names. They load on first use, so importing the package is instant.
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
