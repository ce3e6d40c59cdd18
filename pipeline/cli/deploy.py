"""`legible deploy`: create or update a Space."""

from argparse import Namespace

from pipeline.publish import hub, space


def main(args: Namespace) -> None:
    hub.check_name(args.space)
    space.check_hardware(args.hardware)
    if args.dry_run:
        space.write_space(args.dry_run)
        print(f"Wrote what {args.space} would get to {args.dry_run}")
    else:
        print("Deployed", space.deploy(args.space, args.hardware, args.private))
