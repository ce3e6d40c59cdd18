"""Errors whose message is meant for the user, as one line."""


class LegibleError(Exception):
    """The CLI and the page show these without a traceback."""


class InputError(LegibleError, ValueError):
    """A setting, path or file that cannot be used."""


class OcrError(LegibleError):
    """Tesseract is missing, has failed or has hung."""


class TrainingError(LegibleError):
    """A run cannot go on: a broken reward, or a loss that diverged."""


EXPECTED = (LegibleError, OSError)


def explain(error: BaseException) -> str:
    if isinstance(error, LegibleError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}"
