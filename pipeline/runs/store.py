"""Where runs are kept, so that the page finds them again."""

import json
import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import EXPECTED
from pipeline.runs.run import RECORD, Run, new_id
from pipeline.system.files import write_json
from pipeline.system.locations import data_folder

ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{8}", re.ASCII)


@dataclass(frozen=True)
class RunStore:
    """A folder for each run, named by its id, or a file ID.json that points to a run elsewhere."""

    folder: Path

    def place(self, id: str) -> Run:
        return Run(self.folder / id)

    def point_to(self, run: Run) -> None:
        """List a run whose lock the caller holds. A copy of a listed run becomes a run of its own."""
        record = run.stored()
        listed = self.find(id := record.id)
        if not ID.fullmatch(id) or (listed and not listed.folder.samefile(run.folder)):
            run.write(record.model_copy(update={"id": (id := new_id())}))
        if not (self.folder / id).exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            write_json(self.folder / f"{id}.json", str(run.folder.resolve()))

    def find(self, id: str) -> Run | None:
        if not ID.fullmatch(id):
            return None
        if (self.folder / id / RECORD).is_file():
            return self.place(id)
        with suppress(*EXPECTED):
            run = Run(Path(json.loads((self.folder / f"{id}.json").read_bytes())))
            if run.stored().id == id:  # the folder may have been removed and used again
                return run
        return None

    def runs(self) -> dict[str, Run]:
        """Newest first."""
        ids = sorted({path.stem for path in self.folder.glob("*")}, reverse=True)
        return {id: run for id in ids if (run := self.find(id))}

    def delete(self, id: str) -> None:
        """A run elsewhere is only forgotten: its folder is the user's, and may hold more than the run."""
        if (self.folder / id).is_dir():
            shutil.rmtree(self.folder / id)
        (self.folder / f"{id}.json").unlink(missing_ok=True)

    def size(self) -> int:
        total = 0
        for path in self.folder.rglob("*"):
            with suppress(FileNotFoundError):  # a scratch file of a run that is saving
                total += path.stat().st_size
        return total

    def expire(self, seconds: float) -> None:
        for folder in self.folder.glob("*/"):
            with suppress(FileNotFoundError):
                if time.time() - folder.stat().st_mtime > seconds and not Run(folder).busy():
                    self.delete(folder.name)


def local_store() -> RunStore:
    return RunStore(data_folder() / "runs")


def visitors_store() -> RunStore:
    """Apart from the local one, so that expiry cannot reach that."""
    return RunStore(data_folder() / "visitors")
