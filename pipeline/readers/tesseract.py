"""Labels from resident Tesseract processes: the same as one pytesseract call an image, without its start-up."""

import math
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pipeline.errors import InputError
from pipeline.processes import core_count
from pipeline.readers.engine import BATCH, LAYOUT, Engine, Word
from pipeline.readers.installation import INSTALL_HELP as INSTALL_HELP
from pipeline.readers.installation import Installation, executable
from pipeline.readers.installation import data_file as data_file
from pipeline.readers.installation import version as version

DIGITS = "0123456789"
CONFIG = f"{' '.join(LAYOUT)} -c tessedit_char_whitelist={DIGITS}"  # for the pytesseract call that we equal
INK = 128
ALPHABETS_KEPT = 2  # so that taking turns between two starts no process
MAX_ALPHABET = 1000  # characters, which always fit a line of Tesseract's settings


def as_pages(images: Any) -> np.ndarray:
    """What Tesseract is shown: black ink on white, with no greys."""
    images = np.asarray(images)
    if images.dtype != np.uint8 or images.shape[1:] != (28, 28):
        raise InputError(f"Images must be uint8 of shape (N, 28, 28), not {images.dtype} of shape {images.shape}")
    return np.where(images > INK, 0, 255).astype(np.uint8)


class Reader:
    """An engine for each core, started when first needed and replaced after a failure."""

    def __init__(self, engines: int) -> None:
        self.engines = engines
        self.threads = ThreadPoolExecutor(engines, thread_name_prefix="tesseract")
        self.idle: list[Engine] = []  # the longest unused first
        self.lock = threading.Lock()

    def read(self, pages: np.ndarray, alphabet: str) -> list[list[Word]]:
        size = min(BATCH, max(4, math.ceil(len(pages) / self.engines)))
        batches = [pages[i : i + size] for i in range(0, len(pages), size)]
        return [words for batch in self.threads.map(partial(self.read_batch, alphabet), batches) for words in batch]

    def read_batch(self, alphabet: str, pages: np.ndarray) -> list[list[Word]]:
        engine = self.take_engine(Installation.current(), alphabet)
        try:
            words = engine.read(pages)
        except BaseException:
            engine.close()
            raise
        with self.lock:
            self.idle.append(engine)
            if len(self.idle) > ALPHABETS_KEPT * self.engines:
                self.idle.pop(0).close()
        return words

    def take_engine(self, installation: Installation, alphabet: str) -> Engine:
        with self.lock:
            for engine in [
                idle for idle in self.idle if (idle.installation, idle.alphabet) == (installation, alphabet)
            ]:
                self.idle.remove(engine)
                if engine.usable:
                    return engine
                engine.close()
        return Engine(installation, alphabet)


@cache
def reader_of(process: int) -> Reader:
    """A fork, as on ZeroGPU, inherits engines without their threads, so it starts its own."""
    return Reader(min(core_count(), 16))


def text_of(words: list[Word]) -> str:
    return " ".join(word.text for word in words).strip()


def read_pages(pages: np.ndarray, alphabet: str) -> list[str]:
    """Tesseract's text, in the characters of `alphabet`, for each uint8 page (N, H, W), black on white."""
    pages = np.asarray(pages)
    if pages.dtype != np.uint8 or pages.ndim != 3 or 0 in pages.shape[1:]:
        raise InputError(f"Pages must be uint8 of shape (N, H, W), not {pages.dtype} of shape {pages.shape}")
    # To Tesseract, no alphabet means every character.
    if not (alphabet.strip() and alphabet.isprintable() and len(alphabet) <= MAX_ALPHABET):
        raise InputError(f"An alphabet must be 1 to {MAX_ALPHABET} printable characters, not {alphabet!r:.40}")
    return [text_of(words) for words in reader_of(os.getpid()).read(pages, alphabet)]


def read_digits(images: Any) -> list[str]:
    """Tesseract's text for each uint8 image (N, 28, 28), white on black; "" where it reads nothing."""
    return read_pages(as_pages(images), DIGITS)


def read_if_installed(images: Any) -> list[str] | list[None]:
    return read_digits(images) if executable() else [None] * len(images)


def hits(texts: Sequence[str | None], labels: Tensor) -> Tensor:
    """1 where the text is exactly the label, so that "171" is not a 7; NaN without Tesseract."""
    pairs = zip(texts, labels.tolist(), strict=True)
    return torch.tensor([math.nan if text is None else float(text == str(label)) for text, label in pairs])


def details(image: Any) -> tuple[str, float | None]:
    """One image's text, and Tesseract's confidence from 0 to 100 if it read any."""
    (words,) = reader_of(os.getpid()).read(as_pages(image[None]), DIGITS)
    return text_of(words), min((word.confidence for word in words), default=None)
