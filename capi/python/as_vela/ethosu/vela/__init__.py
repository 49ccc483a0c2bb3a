"""markeb, under the name of Vela's package. It has `vela.main` alone."""

import markeb

__version__ = markeb.version()
