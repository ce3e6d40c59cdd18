"""A comparison on disk. It holds all that is needed to repeat it, and the same command goes on with it."""

import csv
import hashlib
import io
import json
import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter
from safetensors.torch import save

from pipeline.comparison.plots import plot
from pipeline.comparison.points import Point
from pipeline.comparison.race import Contender, Race, Result
from pipeline.comparison.standings import Standing
from pipeline.errors import InputError
from pipeline.evaluation.conditions import conditions, sampling_of
from pipeline.evaluation.frames import Frame, encode_picture, gallery
from pipeline.evaluation.sheets import sheet, stack
from pipeline.evaluation.versions import versions
from pipeline.rewards.scoring import REWARDS
from pipeline.system.files import create_folder, lock_folder, write_json, write_whole
from pipeline.system.weights import reading

FORMAT = 2
RECORD, SETTINGS, RUNS, CODE, START = "comparison.json", "settings.json", "runs", "code", "start"
RESULT_JSON = TypeAdapter(Result)


@dataclass(frozen=True)
class Provenance:
    checkpoint: str  # what the start was called
    command: str
    reward: str | None  # the name of the user's or the task's own
    code: Mapping[str, Path]  # the user's files, by the FILE.py:NAME of each reward and objective


class Comparison:
    def __init__(self, folder: Path, race: Race, contenders: Sequence[Contender], provenance: Provenance) -> None:
        self.folder, self.race, self.contenders, self.provenance = folder, race, contenders, provenance
        self.results: dict[tuple[str, int], Result] = {}

    def shared(self) -> dict[str, Any]:
        """All that a run's figures depend on, besides its contender and its seed."""
        race, weights = self.race, self.race.start.unet.state_dict()
        shared = race.settings.model_dump(include={race.settings.unit, "first_seed", "stop_at_goal"})
        shared |= race.config.model_dump(include={"classes", *REWARDS})
        shared |= {
            "reward": self.provenance.reward,
            "judged_by": race.judged_by,
            "goal": vars(race.goal),
            "count": race.gauge.count,
            "sampling": self.sampling,
            "weights": checksum(save({name: tensor.cpu().contiguous() for name, tensor in weights.items()})),
            "classifiers": race.start.classifiers.checksum,
            "device": str(race.start.device),
            "threads": torch.get_num_threads(),
            "machine": f"{platform.system()} {platform.machine()}",
        }
        return as_json(shared | versions())

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Claim a new folder, or one that holds the same comparison. That may now have more contenders or seeds."""
        self.race.gauge.start_look  # noqa: B018  a reward that cannot work is refused before anything is written
        is_new = not (self.folder / RECORD).is_file()
        lock = create_folder(self.folder, self.furnish) if is_new else lock_folder(self.folder)
        try:
            self.enter()
            for path in (self.folder / RUNS).glob("[!.]*.json"):
                with reading(path):
                    result = RESULT_JSON.validate_json(path.read_bytes())
                self.results[result.contender, result.seed] = result
            yield
        finally:
            lock.release()

    def furnish(self, folder: Path) -> None:
        self.race.start.save_pretrained(folder / START)
        (folder / RUNS).mkdir()
        write_json(folder / SETTINGS, {})
        record = {"format": FORMAT, "checkpoint": self.provenance.checkpoint, "commands": [], "code": {}}
        write_json(folder / RECORD, record | {"shared": self.shared()})

    def enter(self) -> None:
        """Record this command and its contenders, unless they are at odds with what is stored."""
        with reading(self.folder / RECORD):
            record, entered = (json.loads((self.folder / name).read_bytes()) for name in (RECORD, SETTINGS))
            if record["format"] != FORMAT:
                raise InputError(f"{self.folder} has format {record['format']!r} and this version reads {FORMAT}")
        settings = as_json({c.name: c.config.model_dump(exclude={"seed"}) for c in self.contenders})
        code = {spec: checksum(path.read_bytes()) for spec, path in self.provenance.code.items()}
        self.check_same("", record["shared"], self.shared())
        self.check_same("the checksum of ", {spec: record["code"].get(spec, code[spec]) for spec in code}, code)
        for name in settings.keys() & entered.keys():
            self.check_same(f"{name}'s ", entered[name], settings[name])
        for spec, path in self.provenance.code.items():
            (self.folder / CODE / code[spec]).mkdir(parents=True, exist_ok=True)
            write_whole(self.folder / CODE / code[spec] / path.name, path.read_bytes())
        commands = list(dict.fromkeys([*record["commands"], self.provenance.command]))
        write_json(self.folder / SETTINGS, entered | settings)
        write_json(self.folder / RECORD, record | {"commands": commands, "code": record["code"] | code})

    def check_same(self, whose: str, then: dict[str, Any], now: dict[str, Any]) -> None:
        for name in then | now:
            if then.get(name) != now.get(name):
                raise InputError(
                    f"{self.folder} already exists, with another comparison: {whose}{name} was {then.get(name)} "
                    f"and is now {now.get(name)}. Choose another output folder"
                )

    def run(self, contender: Contender, seed: int) -> None:
        """Unless it is stored. One that failed is tried again, since the cause may have been a passing one."""
        if (stored := self.results.get((contender.name, seed))) and not stored.failure:
            return
        result = self.results[contender.name, seed] = self.race.run(contender, seed)
        file = self.folder / RUNS / f"{checksum(contender.name.encode())}-{seed}.json"
        write_whole(file, RESULT_JSON.dump_json(result))
        write_whole(self.folder / "results.csv", self.csv())

    @property
    def start(self) -> Point:
        return self.race.gauge.start_point

    @property
    def sampling(self) -> str:
        return sampling_of(self.race.start, self.race.gauge.settings(1))

    def standing(self, name: str, seeds: Sequence[int] | None = None) -> Standing:
        keys = sorted(key for key in self.results if key[0] == name and (seeds is None or key[1] in seeds))
        return Standing(name, [self.results[key] for key in keys], self.start, self.race.goal)

    def standings(self) -> list[Standing]:
        """Of all that the folder holds, best first."""
        names = sorted({name for name, _ in self.results})
        return sorted(map(self.standing, names), key=lambda standing: standing.rank(self.race.settings.unit))

    def notes(self) -> list[str]:
        """The goal, the conditions and the faults."""
        race, gauge = self.race, self.race.gauge
        report, seeds = gauge.start_look.report, sorted({seed for _, seed in self.results})
        which = f"seeds {seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else f"seed {seeds[0]}"
        aim = "The goal is" if race.goal.can_be_reached else "A sound run keeps"
        notes = [
            f"{aim} {race.goal}, with no new fault.",
            f"Each run had {race.settings.budget:,.9g} {race.settings.unit}, on {which}.",
            conditions(report.count, list(report.variety_by_class), self.sampling),
            *(f"The start has a fault: {fault.clause}." for fault in gauge.inherited),
        ]
        if gauge.start_look.meets(race.goal, gauge.inherited):
            notes.append("The start already meets the goal, so reaching it shows nothing.")
        return [*notes, *(note for standing in self.standings() for note in standing.notes())]

    def csv(self) -> bytes:
        runs = (self.results[key] for key in sorted(self.results))
        rows = [csv_row(run, point) for run in runs for point in (self.start, *run.points)]
        writer = csv.DictWriter(table := io.StringIO(), list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        return table.getvalue().encode()

    def write_results(self) -> None:
        standings, notes = self.standings(), self.notes()
        write_whole(self.folder / "results.csv", self.csv())
        write_json(self.folder / "summary.json", {"notes": notes, "standings": [s.to_json() for s in standings]})
        for suffix, picture in plot(standings, " ".join(notes[:3])).items():
            write_whole(self.folder / f"plots.{suffix}", picture)
        sheets = [sheet(gallery(self.race.start, self.race.config.classes), self.provenance.checkpoint, self.sampling)]
        for run in (standing.runs[0] for standing in standings if standing.runs[0].gallery):
            title = f"{run.contender}, {run.points[-1].clock.seconds:.0f} s"
            sheets.append(sheet(Frame.from_json(run.gallery or {}), title))
        write_whole(self.folder / "samples.png", encode_picture(stack(sheets)))


def csv_row(run: Result, point: Point) -> dict[str, Any]:
    clock, reward = point.clock, point.reward
    row = {"recipe": run.contender, "seed": run.seed, "iteration": clock.iterations, "seconds": round(clock.seconds, 3)}
    row |= {"images": clock.images, "count": point.count}
    row |= {"reward": reward.value, "reward_low": reward.low, "reward_high": reward.high}
    row |= {name: value and round(value, 4) for name, value in point.figures.items()}
    return row | {"faults": ";".join(point.faults), "sound": int(point.sound), "reached": int(point.reached)}


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def as_json(value: dict[str, Any]) -> dict[str, Any]:
    """As it would be read back, so that the two can be compared."""
    return json.loads(json.dumps(value))
