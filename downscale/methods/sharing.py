"""Work that several methods need of the same inputs, done once."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast
from weakref import WeakKeyDictionary

from downscale.methods.inputs import Inputs


def shared[F: Callable[..., Any]](function: F) -> F:
    """Keep what `function(inputs, ...)` gives for the very same arguments, as long as the inputs live.

    Callers must not change the result, and it must not refer to the inputs, or they would live for ever.
    """
    kept: WeakKeyDictionary[Inputs, dict[tuple[object, ...], tuple[Any, Any]]] = WeakKeyDictionary()

    @wraps(function)
    def remembering(inputs: Inputs, *others: Any) -> Any:
        results = kept.setdefault(inputs, {})
        key = tuple(other if isinstance(other, str) else id(other) for other in others)
        if key not in results:
            # `others` are held, so that no other object gets their ids. Of two threads, the first counts.
            results.setdefault(key, (function(inputs, *others), others))
        return results[key][0]

    return cast(F, remembering)
