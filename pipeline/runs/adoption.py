"""Going on with what earlier releases stored."""

from pipeline.diffusion import classifiers
from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.errors import InputError
from pipeline.learning.learner import section
from pipeline.runs.run import RECORD, Record, Run, new_id
from pipeline.settings.finetune import FinetuneConfig
from pipeline.system.files import lock_folder
from pipeline.system.weights import load_tensors, uncompiled
from pipeline.training.saves import STATE_FILE, same_weights


def adopt_bare_folder(
    run: Run, start: LegiblePipeline, config: FinetuneConfig | None, plugins: dict[str, str], processes: int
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
        could_be_start = same_weights(LegiblePipeline.from_pretrained(run.folder).unet.state_dict(), given)
    if config is None or not could_be_start:
        raise InputError(f"{run.folder} is from Legible 0.1: pass its config, and the model that it started from")
    lock = lock_folder(run.folder)
    try:
        start.classifiers.write(run.folder / classifiers.FOLDER)
        run.furnish(start, Record.new(new_id(), start, config, "Python", "", plugins, processes))
    finally:
        lock.release()
