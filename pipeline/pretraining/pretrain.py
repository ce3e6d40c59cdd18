"""From a data set to a checkpoint, with its classifiers and reference statistics inside it."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from pipeline.data.dataset import Dataset, Split
from pipeline.data.mnist import download
from pipeline.data.reading import read_dataset
from pipeline.diffusion.checkpoint import INDEX
from pipeline.diffusion.classifiers import FOLDER, REFERENCE, Classifiers
from pipeline.diffusion.noisy_classifier import NoisyClassifier
from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.diffusion.unet import CompactUNet
from pipeline.errors import InputError
from pipeline.evaluation.frames import Frame, sample_and_read
from pipeline.evaluation.measurements import Measurements
from pipeline.evaluation.reference import Reference
from pipeline.evaluation.sheets import sheet
from pipeline.learning.ranks import Ranks
from pipeline.learning.tracking import Log, tracking
from pipeline.pretraining import losses
from pipeline.pretraining.batches import FEW_IMAGES, Batches
from pipeline.pretraining.fitting import Fitting, Stage
from pipeline.pretraining.plan import Plan
from pipeline.readers.classifier import Classifier
from pipeline.readers.samples import Samples
from pipeline.settings.pretrain import PretrainConfig
from pipeline.settings.sampling import SampleSettings
from pipeline.system.files import check_unused, create_folder, lock_folder
from pipeline.system.locations import data_folder

REFERENCE_IMAGES = {"test": 8920, "train": 5000}  # shared equally among the classes; MNIST has 892 test fives
SHEET_IMAGES = 100
CLASSIFIER_SHARE = 0.04  # of a budget in seconds, the most that each classifier takes


def pretrain(config: PretrainConfig, out: Path, source: Path | None, ranks: Ranks) -> "Pretraining":
    """Read the data and claim the folder. Nothing is written if the data is refused."""
    if ranks.writes:
        check_unused(out)
    data = read_data(source, config, ranks)
    plan, held = Plan.new(config, data, source, ranks.count), ExitStack()
    with ranks.first_one_first():
        if ranks.writes:
            held.callback(create_folder(out, plan.save).release)
    return Pretraining(plan, out, data, ranks, held)


def resume_pretraining(out: Path, source: Path | None, ranks: Ranks) -> "Pretraining":
    """`source` says where the same images are now."""
    plan = Plan.load(out)
    with ExitStack() as held:
        if ranks.writes:
            held.callback(lock_folder(out).release)
        if (out / FOLDER / REFERENCE).exists() and (out / INDEX).exists():
            raise InputError(f"{out} has finished pretraining")
        if plan.processes not in (None, ranks.count):
            raise InputError(f"{out} trained in {plan.processes} processes, and cannot go on in {ranks.count}")
        if not (plan.checksum or source):
            raise InputError(f"{out} does not record its data: pass --data, which for MNIST is {mnist_folder()}")
        plan.check_same_data(data := read_data(source or plan.data, plan.config, ranks), source or plan.data)
        return Pretraining(plan, out, data, ranks, held.pop_all())


def mnist_folder() -> Path:
    return data_folder() / "mnist"


def read_data(source: Path | None, config: PretrainConfig, ranks: Ranks) -> Dataset:
    with ranks.first_one_first():
        return read_dataset(source or download(mnist_folder()), config.size)


@dataclass(frozen=True)
class Pretraining:
    """Each network goes on from its last save, so running this again is resuming."""

    plan: Plan
    out: Path
    data: Dataset
    ranks: Ranks
    held: ExitStack  # the folder's lock

    @property
    def augments(self) -> bool:
        chosen = self.plan.config.augment
        return len(self.data.train.labels) < FEW_IMAGES if chosen is None else chosen

    def run(self, tracker: str | None, should_stop: Callable[[], bool]) -> LegiblePipeline | None:
        """Returns None if it was stopped."""
        networks, writes, seconds = {}, self.ranks.writes, self.plan.config.seconds or math.inf
        with self.held, tracking(tracker if writes else None, self.out, self.plan.config) as log:
            if writes:
                self.save_sheet(
                    Frame.of(self.real(self.data.train, SHEET_IMAGES, Classifiers())), "data", "training images"
                )
            for name in (*(("noisy", "reward", "judge") if self.data.classes else ()), "unet"):
                fitting = Fitting(self.stage(name, seconds), self.plan.config, self.ranks, self.save_of(name))
                if not self.fit(name, fitting, log, should_stop):
                    return None
                networks[name], seconds = fitting.learner.average, seconds - fitting.seconds
            pipe = self.pipeline(networks.pop("unet"), Classifiers.of(networks))
            if writes:
                test, train = (
                    Measurements.of(self.real(getattr(self.data, split), count, pipe.classifiers))
                    for split, count in REFERENCE_IMAGES.items()
                )
                pipe.classifiers = Reference.new(test, train).add_to(pipe.classifiers)
                pipe.save_pretrained(self.out)
        return pipe

    def save_of(self, name: str) -> Path:
        return self.out / "training" / f"{name}.safetensors"

    def stage(self, name: str, seconds_left: float) -> Stage:
        """The classifiers come first, and the U-Net gets whatever time they leave."""
        config, spec, scales = self.plan.config, self.plan.images, self.plan.scales
        described, budget = (asdict(spec), scales.sigma_data), config.seconds or math.inf
        seconds, steps = CLASSIFIER_SHARE * budget, config.classifier_steps
        denoising = partial(losses.denoising_loss, scales=scales, label_dropout=config.label_dropout)
        noisy = partial(losses.noisy_classifier_loss, scales=scales, spec=spec)
        unet_steps, unet_seconds = math.inf if config.seconds else config.steps, max(seconds_left, budget / 2)
        return {
            "noisy": Stage(partial(NoisyClassifier, *described), noisy, 3 * steps, seconds),
            "reward": Stage(partial(Classifier, asdict(spec)), losses.classifier_loss, steps, seconds),
            # The judge has another shape than the reward, so that fooling one does not fool the other.
            "judge": Stage(partial(Classifier, asdict(spec), 32, 3), losses.classifier_loss, steps, seconds),
            "unet": Stage(partial(CompactUNet, *described), denoising, unet_steps, unet_seconds),
        }[name]

    def fit(self, name: str, fitting: Fitting, log: Log, should_stop: Callable[[], bool]) -> bool:
        """Whether it reached its end."""
        config, learner, writes = self.plan.config, fitting.learner, self.ranks.writes
        batches = Batches(self.data.train, self.plan.images, config.batch_size, self.augments)
        shape = "{percentage:3.0f}%|{bar}| {desc}"
        with tqdm(total=1, bar_format=shape, disable=None if writes else True) as bar:
            for loss in fitting.steps(batches):
                if learner.updates % 10 == 0:
                    learner.check()
                    bar.n = min(1, fitting.share_done)
                    bar.set_description_str(f"{name}, {fitting.seconds:.0f} s, step {learner.updates}, loss {loss:.4f}")
                    log({f"loss/{name}": loss.item()}, learner.updates)
                stop = self.ranks.agree(should_stop())
                if writes and (stop or learner.updates % config.save_every == 0 or fitting.share_done >= 1):
                    fitting.save()
                    if name == "unet":
                        self.draw_sheet(learner.average, learner.updates)
                if stop:
                    return False
        return True

    def pipeline(self, unet: Any, classifiers: Classifiers) -> LegiblePipeline:
        pipe = LegiblePipeline(unet, self.plan.scales.scheduler())
        pipe.classifiers = classifiers
        return pipe

    def per_class(self, count: int) -> int:
        return math.ceil(count / len(self.plan.images.labels))

    def real(self, split: Split, count: int, classifiers: Classifiers) -> Samples:
        """About `count` images, the first of each class."""
        spec = self.plan.images
        rows = np.concatenate([np.flatnonzero(split.labels == label)[: self.per_class(count)] for label in spec.labels])
        return Samples(torch.from_numpy(split.images[rows]), torch.from_numpy(split.labels[rows]), spec, classifiers)

    def draw_sheet(self, unet: Any, step: int) -> None:
        settings = SampleSettings(count=self.per_class(SHEET_IMAGES))
        self.save_sheet(sample_and_read(self.pipeline(unet, Classifiers()), settings), f"{step:06}", f"step {step}")

    def save_sheet(self, frame: Frame, name: str, title: str) -> None:
        (self.out / "sheets").mkdir(exist_ok=True)
        sheet(frame, title).save(self.out / "sheets" / f"{name}.png")
