"""Errors whose message is meant for the user, as one line."""


class LegibleError(Exception):
    """The CLI and the page show these without a traceback."""


class InputError(LegibleError, ValueError):
    """A setting, path or file that cannot be used."""


class OcrError(LegibleError):
    """Tesseract is missing, has failed or has hung."""


class TrainingError(LegibleError):
    """A run cannot go on: a broken reward, or a loss that diverged."""


EXPECTED = (LegibleError, OSError, MemoryError)


def is_out_of_memory(error: BaseException) -> bool:
    """torch reports it as a RuntimeError, in other words for each device."""
    words = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc")
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and any(w in str(error) for w in words))


def is_expected(error: BaseException) -> bool:
    """Whether one line says it all. Anything else is a bug, and keeps its traceback."""
    return isinstance(error, EXPECTED) or is_out_of_memory(error)


def explain(error: BaseException) -> str:
    if isinstance(error, LegibleError):
        return str(error)
    if is_out_of_memory(error):
        return "There is not enough memory. Ask for fewer samples, smaller groups or a smaller batch"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}"
