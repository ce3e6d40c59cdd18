"""From MNIST to a pipeline folder, with the classifiers and reference statistics inside it."""

import hashlib
import json
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel
from tqdm.auto import tqdm

from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.diffusion.noisy_classifier import NoisyClassifier
from pipeline.diffusion.schedulers import default_scheduler
from pipeline.diffusion.unet import DigitUNet
from pipeline.errors import InputError
from pipeline.evaluation import REFERENCE_FILE, Measurements, Reference, sample_and_read
from pipeline.files import create_folder, lock_folder, write_json
from pipeline.locations import data_folder
from pipeline.processes import stopping_on_signal
from pipeline.readers import tesseract
from pipeline.readers.classifier import DigitClassifier
from pipeline.settings import PretrainConfig, SampleSettings
from pipeline.sheets import sheet
from pipeline.training import losses
from pipeline.training.data import Digits, download, load_split
from pipeline.training.learner import Learner
from pipeline.training.optimizer import MuonWithAdam
from pipeline.training.ranks import Ranks
from pipeline.training.saves import load_learner_state
from pipeline.training.supervised import Loss, train
from pipeline.training.tracking import Log, tracking
from pipeline.weights import reading, save_tensors

AVERAGE_GAMMA = 17
CONFIG_FILE = "pretrain.json"
REFERENCE_PER_DIGIT = {"test": 892, "train": 500}  # MNIST's test split has 892 fives


class Plan(BaseModel):
    """pretrain.json: with the saves beside it, all that resuming needs."""

    config: PretrainConfig
    data: Path | None = None  # None for the download of MNIST
    checksum: str | None = None  # 0.1 recorded none
    processes: int | None = None

    @classmethod
    def load(cls, out: Path) -> "Plan":
        if not (out / CONFIG_FILE).is_file():
            raise InputError(f"{out} is not the output of `legible pretrain`: it has no {CONFIG_FILE}")
        with reading(out / CONFIG_FILE):
            stored = json.loads((out / CONFIG_FILE).read_bytes())
            return cls(**stored) if "config" in stored else cls(config=stored)

    def save(self, out: Path) -> None:
        write_json(out / CONFIG_FILE, self.model_dump(mode="json"))


def pretrain(config: PretrainConfig, out: Path, data: Path | None, device: str, tracker: str | None) -> None:
    ranks = Ranks(device)
    splits = load_mnist(data, ranks)
    plan = Plan(config=config, data=data and data.resolve(), checksum=checksum(splits), processes=ranks.count)
    with ExitStack() as held:
        if ranks.writes:
            held.callback(create_folder(out, plan.save).release)
        ranks.accelerator.wait_for_everyone()
        Pretraining(config, out, *splits, ranks).run(tracker)


def resume_pretraining(out: Path, data: Path | None, device: str, tracker: str | None) -> None:
    """`data` says where the same images are now."""
    plan, ranks = Plan.load(out), Ranks(device)
    with ExitStack() as held:
        if ranks.writes:
            held.callback(lock_folder(out).release)
        if (out / "classifiers" / REFERENCE_FILE).exists():
            raise InputError(f"{out} has finished pretraining")
        if plan.processes not in (None, ranks.count):
            raise InputError(f"{out} trained in {plan.processes} processes, and cannot go on in {ranks.count}")
        if not (plan.checksum or data):
            raise InputError(
                f"{out} does not record its data: pass --data, which for MNIST is {data_folder() / 'mnist'}"
            )
        splits = load_mnist(data or plan.data, ranks)
        if plan.checksum not in (None, checksum(splits)):
            raise InputError(f"{data or plan.data} does not hold the images that {out} began with")
        Pretraining(plan.config, out, *splits, ranks).run(tracker)


def checksum(splits: tuple[Digits, Digits]) -> str:
    return hashlib.sha256(b"".join(column.numpy().tobytes() for split in splits for column in split)).hexdigest()


def load_mnist(folder: Path | None, ranks: Ranks) -> tuple[Digits, Digits]:
    with ranks.accelerator.local_main_process_first():
        folder = folder or download(data_folder() / "mnist")
    return load_split(folder, "train"), load_split(folder, "t10k")


class Pretraining:
    """Each network goes on from its last save, so running this again is resuming."""

    def __init__(self, config: PretrainConfig, out: Path, train: Digits, test: Digits, ranks: Ranks) -> None:
        self.config, self.out, self.train, self.test, self.ranks = config, out, train, test, ranks

    def run(self, tracker: str | None) -> None:
        config, steps = self.config, self.config.classifier_steps
        # The judge has another shape than the reward, so that fooling one does not fool the other.
        judge = partial(DigitClassifier, channels=32, kernel_size=3)
        plan: dict[str, tuple[Callable[[], Any], Loss, int]] = {
            "unet": (DigitUNet, partial(losses.denoising_loss, label_dropout=config.label_dropout), config.steps),
            "noisy": (NoisyClassifier, losses.noisy_classifier_loss, 3 * steps),
            "reward": (DigitClassifier, losses.classifier_loss, steps),
            "judge": (judge, losses.classifier_loss, steps),
        }
        with tracking(tracker if self.ranks.writes else None, self.out, config) as log:
            networks = {name: self.fit(name, *recipe, log) for name, recipe in plan.items()}
        if self.ranks.writes:
            DigitPipeline(networks.pop("unet"), default_scheduler()).save_pretrained(self.out)
            for name, classifier in networks.items():
                classifier.save_pretrained(self.out / "classifiers" / name)
            self.measure_real_digits(networks["judge"].cpu()).save(self.out / "classifiers" / REFERENCE_FILE)

    def fit(self, name: str, build: Callable[[], Any], loss: Loss, steps: int, log: Log) -> Any:
        torch.manual_seed(self.config.seed)  # so every rank starts from the same weights
        dtype = torch.bfloat16 if self.config.precision == "bf16" else torch.float32
        learner = Learner(build(), self.ranks, partial(MuonWithAdam, dtype=dtype), AVERAGE_GAMMA)
        path = self.out / "training" / f"{name}.safetensors"
        if path.exists():
            with reading(path):
                learner.load_state(load_learner_state(path))
        loop = train(learner, loss, self.train, steps, self.config)
        with stopping_on_signal() as signalled:
            for value in (bar := tqdm(loop, name, steps, initial=learner.updates, disable=not self.ranks.writes)):
                if learner.updates % 10 == 0:
                    learner.check()
                    bar.set_postfix(loss=f"{value:.4f}", refresh=False)
                    log({f"loss/{name}": value.item()}, learner.updates)
                stop = self.ranks.agree(signalled())
                if self.ranks.writes and (
                    stop or learner.updates % self.config.save_every == 0 or learner.updates == steps
                ):
                    learner.check()
                    path.parent.mkdir(exist_ok=True)
                    save_tensors(learner.state(), path)
                    if name == "unet":
                        self.draw_sheet(learner.average, learner.updates)
                if stop:
                    raise KeyboardInterrupt
        return learner.average

    def draw_sheet(self, unet: DigitUNet, step: int) -> None:
        frame = sample_and_read(DigitPipeline(unet, default_scheduler()), SampleSettings(count=10))
        (self.out / "sheets").mkdir(exist_ok=True)
        sheet(frame, f"step {step}").save(self.out / "sheets" / f"{step:06}.png")

    def measure_real_digits(self, judge: DigitClassifier) -> Reference:
        def measure(split: Digits, per_digit: int) -> Measurements:
            rows = torch.cat([(split.labels == digit).nonzero()[:per_digit, 0] for digit in range(10)])
            return Measurements.of(split.images[rows], split.labels[rows], judge)

        test, train = measure(self.test, REFERENCE_PER_DIGIT["test"]), measure(self.train, REFERENCE_PER_DIGIT["train"])
        return Reference(test, train, tesseract.version() or "none")
