"""A variant's `recipe:` is a target of this backend."""

from lowercheck.backends.base import Backend

BACKEND = Backend(backend_id=None, targets={}, schemes={}, code_options=("function",))
