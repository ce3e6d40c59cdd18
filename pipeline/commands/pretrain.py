"""`legible pretrain`: train a base model and the classifiers."""

from argparse import Namespace

from pipeline.training import pretrain as pretraining
from pipeline.training.ranks import Ranks
from pipeline.training.tracking import check_tracker


def main(args: Namespace) -> None:
    check_tracker(args.log_with)
    if args.resume:
        pretraining.resume_pretraining(args.resume, args.data, args.device, args.log_with)
    else:
        pretraining.pretrain(args.settings, args.out, args.data, args.device, args.log_with)
    Ranks(args.device).accelerator.print(f"Saved the pipeline and its classifiers in {args.resume or args.out}")
