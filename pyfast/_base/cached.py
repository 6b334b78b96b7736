"""A property that is computed once, and whose value is never replaced."""

import functools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """Two threads may both compute it, and both then get the value that was stored first. With the standard one
        the later value would free the earlier, to which a C struct may point by then."""

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))
