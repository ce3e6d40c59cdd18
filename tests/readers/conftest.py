import pytesseract
import pytest

from pipeline.readers import tesseract

# Like 4.1, it holds its answers back until 4096 bytes of them have gathered or it ends.
BUFFERING = """
[ "$1" = --version ] && echo tesseract 4.1.1 && exit
"{real}" "$@" | dd obs=4096 status=none
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a shell script in Tesseract's place."""

    def install(script):
        program = tmp_path / "tesseract"
        program.write_text(f"#!/bin/sh\n{script.format(real=tesseract.executable())}\n")
        program.chmod(0o755)
        monkeypatch.setattr(pytesseract.pytesseract, "tesseract_cmd", str(program))

    return install


@pytest.fixture
def install_buffering(install):
    return lambda: install(BUFFERING)
