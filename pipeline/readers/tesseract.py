"""Labels from resident Tesseract processes: the same as one pytesseract call an image, without its start-up."""

import math
import os
import queue
import shlex
import shutil
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
import pytesseract
import torch
from PIL import Image
from torch import Tensor

from pipeline.errors import InputError, OcrError
from pipeline.processes import DETACHED, core_count

CONFIG = "--psm 10 -c tessedit_char_whitelist=0123456789"
INK = 128
BATCH = 64  # this many file names fit any pipe, so that writing to a hung engine cannot block
PAGE_FILES = [f"{i}.pgm" for i in range(BATCH)]
TIMEOUT = 20.0
INSTALL_HELP = (
    "Tesseract is not installed, so nothing can be read. Install it with `apt-get install tesseract-ocr`, "
    "`brew install tesseract` or `winget install UB-Mannheim.TesseractOCR`, and put it on your PATH."
)


def executable() -> str | None:
    return shutil.which(pytesseract.pytesseract.tesseract_cmd)


def version() -> str | None:
    return str(pytesseract.get_tesseract_version(cached=True)) if executable() else None


def as_pages(images: Any) -> np.ndarray:
    """What Tesseract is shown: black ink on white, with no greys."""
    images = np.asarray(images)
    if images.dtype != np.uint8 or images.shape[1:] != (28, 28):
        raise InputError(f"Images must be uint8 of shape (N, 28, 28), not {images.dtype} of shape {images.shape}")
    return np.where(images > INK, 0, 255).astype(np.uint8)


class Engine:
    """One process. It is fed the names of image files and answers in TSV."""

    def __init__(self) -> None:
        program = executable()
        if program is None:
            raise OcrError(INSTALL_HELP)
        self.folder = Path(tempfile.mkdtemp(prefix="legible-ocr-"))
        for name in (*PAGE_FILES, "blank.pgm"):
            (self.folder / name).write_bytes(b"P5 1 1 255\n\xff")
        self.log = self.folder / "log"
        with self.log.open("ab") as log:
            self.process = start(program, self.folder, log)
        self.close = weakref.finalize(self, shut_down, self.process, self.folder, os.getpid())
        self.rows: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=forward, args=(self.process.stdout, self.rows), daemon=True).start()
        self.pages_sent = 0

    def read(self, pages: np.ndarray) -> list[str]:
        # Nothing marks the end of a page's rows but the start of the next, so a blank one follows.
        names = [*PAGE_FILES[: len(pages)], "blank.pgm"]
        first, self.pages_sent = self.pages_sent + 1, self.pages_sent + len(names)
        for name, page in zip(PAGE_FILES, pages, strict=False):
            with (self.folder / name).open("r+b") as file:  # truncating would cost ten times as much
                file.write(b"P5 28 28 255\n" + page.tobytes())
        with suppress(OSError):  # a dead engine is reported below, with its last words
            os.write(self.process.stdin.fileno(), "".join(f"{name}\n" for name in names).encode())  # type: ignore[union-attr]
        words: list[list[str]] = [[] for _ in pages]
        while True:
            level, page_number, *_, text = self.next_row()
            if page_number == str(self.pages_sent):
                self.log.write_bytes(b"")  # it gains a line for every page
                return [" ".join(found).strip() for found in words]
            if level == "5" and int(page_number) >= first:
                words[int(page_number) - first].append(text)

    def next_row(self) -> list[str]:
        try:
            row = self.rows.get(timeout=TIMEOUT).decode().rstrip("\r\n").split("\t")
        except queue.Empty:
            raise OcrError(f"Tesseract gave no answer for {TIMEOUT:g} s") from None
        if len(row) != 12:
            said = [line for line in self.log.read_text(errors="replace").splitlines() if not line.startswith("Page ")]
            raise OcrError(f"Tesseract stopped unexpectedly. {' '.join(said)[-200:]}".strip())
        return row


def start(program: str, folder: Path, log: IO[bytes]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [os.path.abspath(program), "stdin", "stdout", *shlex.split(CONFIG), "-c", "stream_filelist=1", "tsv"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        cwd=folder,
        # Set for the engine alone: in our own environment it would make torch single-threaded.
        env={**os.environ, "OMP_THREAD_LIMIT": "1"},
        **DETACHED,
    )


def forward(output: IO[bytes], rows: queue.SimpleQueue[bytes]) -> None:
    """A pipe cannot be read with a time-out on every system; a queue can."""
    with output:
        for row in output:
            rows.put(row)
    rows.put(b"")


def shut_down(process: subprocess.Popen[bytes], folder: Path, owner: int) -> None:
    if os.getpid() != owner:
        return
    process.kill()
    process.wait()
    process.stdin.close()  # type: ignore[union-attr]
    shutil.rmtree(folder, ignore_errors=True)


class Reader:
    """An engine for each core, started when first needed and replaced after a failure."""

    def __init__(self, engines: int) -> None:
        self.engines = engines
        self.threads = ThreadPoolExecutor(engines, thread_name_prefix="tesseract")
        self.idle: queue.SimpleQueue[Engine] = queue.SimpleQueue()

    def read(self, images: Any) -> list[str]:
        pages = as_pages(images)
        size = min(BATCH, max(4, math.ceil(len(pages) / self.engines)))
        batches = [pages[i : i + size] for i in range(0, len(pages), size)]
        return [label for labels in self.threads.map(self.read_batch, batches) for label in labels]

    def read_batch(self, pages: np.ndarray) -> list[str]:
        engine = self.take_engine()
        try:
            labels = engine.read(pages)
        except BaseException:
            engine.close()
            raise
        self.idle.put(engine)
        return labels

    def take_engine(self) -> Engine:
        with suppress(queue.Empty):
            while (engine := self.idle.get_nowait()).process.poll() is not None:
                engine.close()
            return engine
        return Engine()


@cache
def reader_of(process: int) -> Reader:
    """A fork, as on ZeroGPU, inherits engines without their threads, so it starts its own."""
    return Reader(min(core_count(), 16))


def read_digits(images: Any) -> list[str]:
    """Tesseract's text for each uint8 image (N, 28, 28), white on black; "" where it reads nothing."""
    return reader_of(os.getpid()).read(images)


def read_if_installed(images: Any) -> list[str] | list[None]:
    return read_digits(images) if executable() else [None] * len(images)


def hits(texts: Sequence[str | None], labels: Tensor) -> Tensor:
    """1 where the text is exactly the label, so that "171" is not a 7; NaN without Tesseract."""
    pairs = zip(texts, labels.tolist(), strict=True)
    return torch.tensor([math.nan if text is None else float(text == str(label)) for text, label in pairs])


def details(image: Any) -> tuple[str, float | None]:
    """One image's text, and Tesseract's confidence from 0 to 100 if it read any."""
    page = Image.fromarray(as_pages(image[None])[0])
    try:
        table = pytesseract.image_to_data(page, config=CONFIG, timeout=TIMEOUT)
    except (RuntimeError, OSError) as error:
        raise OcrError(f"Tesseract failed: {error}") from error
    words = [row for line in table.splitlines() if (row := line.split("\t"))[0] == "5" and row[-1].strip()]
    return " ".join(row[-1] for row in words).strip(), min((float(row[-2]) for row in words), default=None)
