"""`legible pretrain`: train a model and its classifiers on a data set."""

import shlex
from argparse import Namespace

from pipeline.evaluation.report import evaluate_real
from pipeline.learning.ranks import Ranks
from pipeline.learning.tracking import check_tracker
from pipeline.pretraining.pretrain import pretrain, resume_pretraining
from pipeline.settings.sampling import EVALUATION_COUNT, SampleSettings
from pipeline.system.processes import stopping_on_signal


def main(args: Namespace) -> None:
    check_tracker(args.log_with)
    ranks, out = Ranks(args.device), args.resume or args.out
    work = resume_pretraining(out, args.data, ranks) if args.resume else pretrain(args.settings, out, args.data, ranks)

    def say(*words: str) -> None:
        if ranks.writes:
            print(*words, flush=True)

    say(work.data.summary())
    if work.augments:
        say("The images are varied a little as they are learned, so that samples are not copies.")
    say(f"A sheet of the data, and of samples as it learns, will be in {out / 'sheets'}")
    with stopping_on_signal() as signalled:
        pipe = work.run(args.log_with, signalled)
    if pipe is None:
        say("Stopped. To go on:", shlex.join(["legible", "pretrain", "--resume", str(out)]))
        raise KeyboardInterrupt
    if ranks.writes and (real := evaluate_real(pipe, SampleSettings(count=EVALUATION_COUNT))):
        if real.typical.accuracy is not None:
            say(f"Its judge names {real.typical.accuracy:.0%} of the test images.")
        if real.read:
            say(f"Tesseract reads {real.read.value:.0%} of the real images.")
    say(f"Saved the model in {out}. To see it:", shlex.join(["legible", "app", "--checkpoint", str(out)]))
