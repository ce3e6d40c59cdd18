"""From MNIST to a pipeline folder, with the classifiers and reference statistics inside it."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from accelerate import Accelerator
from safetensors.torch import load_file
from tqdm.auto import tqdm

from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.diffusion.noisy_classifier import NoisyClassifier
from pipeline.diffusion.schedulers import default_scheduler
from pipeline.diffusion.unet import DigitUNet
from pipeline.errors import InputError
from pipeline.evaluation import REFERENCE_FILE, Measurements, Reference, sample_and_read
from pipeline.files import claim_folder
from pipeline.locations import data_folder
from pipeline.readers import tesseract
from pipeline.readers.classifier import DigitClassifier
from pipeline.settings import PretrainConfig, SampleSettings
from pipeline.sheets import sheet
from pipeline.training import losses
from pipeline.training.data import Digits, download, load_split
from pipeline.training.learner import Learner, Model
from pipeline.training.optimizer import MuonWithAdam
from pipeline.training.supervised import Loss, train
from pipeline.weights import reading, save_tensors

CONFIG_FILE = "pretrain.json"
REFERENCE_PER_DIGIT = {"test": 892, "train": 500}  # MNIST's test split has 892 fives


def pretrain(config: PretrainConfig, out: Path, data: Path | None = None) -> None:
    splits = load_mnist(data)
    claim_folder(out)
    (out / CONFIG_FILE).write_text(config.model_dump_json(indent=2) + "\n")
    Pretraining(config, out, *splits).run()


def resume_pretraining(out: Path, data: Path | None = None) -> None:
    if not (out / CONFIG_FILE).is_file():
        raise InputError(f"{out} is not the output of `legible pretrain`: it has no {CONFIG_FILE}")
    if (out / "classifiers" / REFERENCE_FILE).exists():
        raise InputError(f"{out} has finished pretraining")
    with reading(out):
        config = PretrainConfig(**json.loads((out / CONFIG_FILE).read_bytes()))
    Pretraining(config, out, *load_mnist(data)).run()


def load_mnist(folder: Path | None) -> tuple[Digits, Digits]:
    folder = folder or download(data_folder() / "mnist")
    return load_split(folder, "train"), load_split(folder, "t10k")


class Pretraining:
    """Each network goes on from its last save, so running this again is resuming."""

    def __init__(self, config: PretrainConfig, out: Path, train: Digits, test: Digits) -> None:
        self.config, self.out, self.train, self.test = config, out, train, test
        self.accelerator = Accelerator()

    def run(self) -> None:
        for folder in ("sheets", "training"):
            (self.out / folder).mkdir(exist_ok=True)
        loss = partial(losses.denoising_loss, label_dropout=self.config.label_dropout)
        unet = self.fit("unet", DigitUNet, loss, self.config.steps, on_save=self.draw_sheet)
        DigitPipeline(unet, default_scheduler()).save_pretrained(self.out)

        classifiers, steps = self.out / "classifiers", self.config.classifier_steps
        noisy = self.fit("noisy", NoisyClassifier, losses.noisy_classifier_loss, 3 * steps)
        noisy.save_pretrained(classifiers / "noisy")
        reward = self.fit("reward", DigitClassifier, losses.classifier_loss, steps)
        reward.save_pretrained(classifiers / "reward")
        # Another shape and other first weights, so that fooling the reward does not fool the judge.
        judge = self.fit("judge", partial(DigitClassifier, channels=32, kernel_size=3), losses.classifier_loss, steps)
        judge.save_pretrained(classifiers / "judge")
        self.measure_real_digits(judge.cpu()).save(classifiers / REFERENCE_FILE)

    def fit(
        self,
        name: str,
        build: Callable[[], Model],
        loss: Loss,
        steps: int,
        on_save: Callable[[Model, int], None] | None = None,
    ) -> Model:
        torch.manual_seed(self.config.seed)
        learner, path = Learner(build(), self.accelerator, MuonWithAdam), self.out / "training" / f"{name}.safetensors"
        if path.exists():
            with reading(path):
                learner.load_state(load_file(path))
        bar = tqdm(train(learner, loss, self.train, steps, self.config), name, steps, initial=learner.updates)
        for value in bar:
            if learner.updates % 10 == 0:
                bar.set_postfix(loss=f"{value:.4f}", refresh=False)
            if learner.updates % self.config.save_every == 0 or learner.updates == steps:
                save_tensors(learner.state(), path)
                if on_save:
                    on_save(learner.average, learner.updates)
        return learner.average

    def draw_sheet(self, unet: DigitUNet, step: int) -> None:
        frame = sample_and_read(DigitPipeline(unet, default_scheduler()), SampleSettings(count=10))
        sheet(frame, f"step {step}").save(self.out / "sheets" / f"{step:06}.png")

    def measure_real_digits(self, judge: DigitClassifier) -> Reference:
        def measure(split: Digits, per_digit: int) -> Measurements:
            rows = torch.cat([(split.labels == digit).nonzero()[:per_digit, 0] for digit in range(10)])
            return Measurements.of(split.images[rows], split.labels[rows], judge)

        test, train = measure(self.test, REFERENCE_PER_DIGIT["test"]), measure(self.train, REFERENCE_PER_DIGIT["train"])
        return Reference(test, train, tesseract.version() or "none")
