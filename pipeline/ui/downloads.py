"""A run as a zip file, sent as it is made: a large model's would not fit in memory for many visitors."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from starlette.responses import StreamingResponse

from pipeline.diffusion.checkpoint import Checkpoint
from pipeline.runs import run as layout
from pipeline.runs.run import Run
from pipeline.training.saves import START, STATE_FILE
from pipeline.ui.web import Call, RunId

CHUNK_BYTES = 2**20


class Outbox(io.RawIOBase):
    """Holds what is written until it is taken."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self.chunks.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        chunks, self.chunks = self.chunks, []
        return b"".join(chunks)


def download(call: Call, id: RunId) -> StreamingResponse:
    run = call.visitor.own_run(id)
    return StreamingResponse(zipped(run.folder, files_of(run), Path(run.stored().id)), media_type="application/zip")


def files_of(run: Run) -> list[Path]:
    """Only a run's own: its folder may also hold its access key, or things that the user put there."""
    models = [folder / name for folder in (run.folder, run.folder / START) for name in Checkpoint.open(folder).files()]
    records = (STATE_FILE, layout.RECORD, layout.METRICS, layout.GROUP, layout.VERDICT, layout.PICKS)
    return [*models, *(run.folder / name for name in records), *run.snapshot_files()]


def zipped(folder: Path, files: list[Path], top: Path) -> Iterator[bytes]:
    outbox = Outbox()
    # Weights don't compress, but some programs cannot open a streamed entry unless it is deflated.
    with zipfile.ZipFile(outbox, "w", zipfile.ZIP_DEFLATED, compresslevel=0) as archive:
        archive.writestr(f"{(top / layout.SNAPSHOTS).as_posix()}/", b"")
        for path in files:
            name = (top / path.relative_to(folder)).as_posix()
            with (
                suppress(FileNotFoundError),
                path.open("rb") as file,
                archive.open(name, "w", force_zip64=True) as entry,
            ):
                while chunk := file.read(CHUNK_BYTES):
                    entry.write(chunk)
                    yield outbox.take()
    yield outbox.take()
