"""Uploading a folder that was made for the purpose."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi
from huggingface_hub.utils import HfHubHTTPError, HFValidationError, validate_repo_id

from pipeline import __version__
from pipeline.errors import InputError


def check_name(repo: str) -> None:
    try:
        validate_repo_id(repo)
    except HFValidationError as error:
        raise InputError(str(error)) from None
    if "/" not in repo:
        raise InputError(f"'{repo}' should be written USER/NAME")


def upload(
    repo: str,
    kind: str,
    write: Callable[[Path], None],
    private: bool,
    replacing: str | None = None,
    rules: str = "",
    **creation: Any,
) -> str:
    """Upload what `write` puts in an empty folder, and return the address. Old files that match `replacing` go.

    `rules` says who may create such a repository, in case the Hub refuses to.
    """
    check_name(repo)
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder))
        url = None
        try:
            api = HfApi()
            url = api.create_repo(repo, repo_type=kind, private=private, exist_ok=True, **creation)
            if private and not api.repo_info(repo, repo_type=kind).private:
                raise InputError(f"{repo} already exists and is public; make it private on the Hub first")
            api.upload_folder(
                repo_id=repo,
                repo_type=kind,
                folder_path=folder,
                delete_patterns=replacing,
                commit_message=f"Upload from Legible {__version__}",
            )
        except InputError:
            raise
        except Exception as error:  # the Hub client's errors have no common base
            raise refusal(repo, error, rules if url is None else "") from error
    return str(url)


def refusal(repo: str, error: Exception, rules: str = "") -> InputError:
    """The Hub's own words, without the client's guesses around them, and advice only where it can help."""
    cause, advice = str(error), []
    if isinstance(error, HfHubHTTPError):
        cause, status = error.server_message or cause, error.response.status_code
        if rules and status in (400, 402, 403, 429):
            advice.append(rules)
        if status in (401, 403):
            advice.append("`hf auth login` stores a token that can write")
    cause = " ".join(cause.split())[:300].rstrip(".")
    return InputError(". ".join([f"The Hub did not take {repo}: {cause}", *advice]))
