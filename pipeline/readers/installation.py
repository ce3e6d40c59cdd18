"""Which Tesseract is installed, and which language data it reads with."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pipeline.errors import OcrError

TIMEOUT = 20.0
INSTALL_HELP = (
    "Tesseract is not installed, so nothing can be read. Install it with `apt-get install tesseract-ocr`, "
    "`brew install tesseract` or `winget install UB-Mannheim.TesseractOCR`, and put it on your PATH."
)
# How the SHA-256 of eng.traineddata begins in tesseract-ocr's tessdata_fast, tessdata and tessdata_best.
KNOWN_DATA = {"7d4322bd2a77": "fast", "daa0c97d651c": "standard", "8280aed0782f": "best"}


@dataclass(frozen=True)
class Installation:
    """Its paths are absolute, as an engine runs in a folder of its own."""

    program: str
    data_prefix: str | None

    @classmethod
    def current(cls) -> "Installation":
        if (program := executable()) is None:
            raise OcrError(INSTALL_HELP)
        prefix = os.environ.get("TESSDATA_PREFIX")
        return cls(os.path.abspath(program), os.path.abspath(prefix) if prefix else None)

    @property
    def environment(self) -> dict[str, str]:
        data = {"TESSDATA_PREFIX": self.data_prefix} if self.data_prefix else {}
        # Set for Tesseract alone: in our own environment the limit would make torch single-threaded.
        return {**os.environ, **data, "OMP_THREAD_LIMIT": "1"}

    @property
    def flushes(self) -> bool:
        """Whether it answers after each page. 5.0's many pre-releases are not trusted to."""
        return [int(number) for number in re.findall(r"\d+", version_of(self))] >= [5, 1]

    def ask(self, *arguments: str) -> str:
        """All that it prints, whether or not it succeeds."""
        try:
            result = subprocess.run(
                [self.program, *arguments], input=b"", capture_output=True, env=self.environment, timeout=TIMEOUT
            )
        except subprocess.TimeoutExpired:
            raise no_answer() from None
        return os.fsdecode(result.stdout + result.stderr)


def no_answer() -> OcrError:
    return OcrError(f"Tesseract gave no answer for {TIMEOUT:g} s")


def executable() -> str | None:
    """A program may have told pytesseract where it is. Importing that just to ask would load pandas too."""
    told = getattr(sys.modules.get("pytesseract.pytesseract"), "tesseract_cmd", "tesseract")
    return shutil.which(told)


@cache
def version_of(installation: Installation) -> str:
    """pytesseract's own would remember the first program asked, and exit on a version that it cannot parse."""
    found = re.search(r"^tesseract v?(\d+(\.\d+)+)", installation.ask("--version"), re.MULTILINE)
    return found[1] if found else "unknown"


def version() -> str | None:
    return version_of(Installation.current()) if executable() else None


def data_path() -> Path | None:
    # Only by missing a language does every version say where it looks for one.
    complaint = Installation.current().ask("stdin", "stdout", "-l", "absent") if executable() else ""
    found = re.search(r"data file (.*)absent\.traineddata", complaint)
    return path if found and (path := Path(found[1], "eng.traineddata")).is_file() else None


def data_file() -> str | None:
    """Names the language data, such as "fast (sha256 7d4322bd2a77)". Labels depend on it more than on the version."""
    if (path := data_path()) is None:
        return None
    checksum = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
    return f"{KNOWN_DATA[checksum]} (sha256 {checksum})" if checksum in KNOWN_DATA else f"sha256 {checksum}"
