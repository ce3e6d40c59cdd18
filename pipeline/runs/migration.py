"""Going on with what earlier releases stored."""

from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.errors import InputError
from pipeline.files import lock_folder
from pipeline.runs.run import RECORD, Record, Run, new_id
from pipeline.settings import FinetuneConfig
from pipeline.training.learner import section
from pipeline.training.saves import STATE_FILE, same_weights
from pipeline.weights import load_tensors, uncompiled


def adopt_bare_folder(
    run: Run, start: DigitPipeline, config: FinetuneConfig | None, plugins: dict[str, str], processes: int
) -> None:
    """In 0.1, `finetune(out=)` stored only weights and training state. The caller supplies the rest, once."""
    if (run.folder / RECORD).exists():
        return
    if not (state := run.folder / STATE_FILE).is_file():
        raise InputError(f"{run.folder} holds no fine-tune that can be resumed: it has no {STATE_FILE}")
    given = uncompiled(start.unet).state_dict()
    if state.stat().st_size:
        trained = section(load_tensors(state), "average")
        shapes_agree = {n: t.shape for n, t in trained.items()} == {n: t.shape for n, t in given.items()}
        could_be_start = shapes_agree and not same_weights(trained, given)
    else:
        could_be_start = same_weights(DigitPipeline.from_pretrained(run.folder).unet.state_dict(), given)
    if config is None or not could_be_start:
        raise InputError(f"{run.folder} is from Legible 0.1: pass its config, and the model that it started from")
    lock = lock_folder(run.folder)
    try:
        run.furnish(start, Record.new(new_id(), config, "Python", "", plugins, processes))
    finally:
        lock.release()
