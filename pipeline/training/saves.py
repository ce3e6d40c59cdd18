"""What a fine-tune keeps in its folder so that it can go on."""

from pathlib import Path

from torch import Tensor

from pipeline.diffusion.checkpoint import WEIGHTS
from pipeline.errors import InputError
from pipeline.training.learner import section
from pipeline.weights import check_finite, load_tensors, reading, save_tensors

STATE_FILE, START = "training.safetensors", "start"


def save_state(state: dict[str, Tensor], out: Path) -> None:
    """The state goes first, so weights that have changed always have one."""
    save_tensors(state, out / STATE_FILE)
    save_tensors(section(state, "average"), out / WEIGHTS)


def saved_state(out: Path) -> dict[str, Tensor]:
    """Empty before the first save. One that is lost or damaged is refused, or the run would start again."""
    path = out / STATE_FILE
    try:
        if path.is_file() and not path.stat().st_size and is_untrained(out):
            return {}
        return load_learner_state(path)
    except InputError as error:
        raise InputError(f"{error}. The run cannot go on, but a new one can start from its weights") from error


def load_learner_state(path: Path) -> dict[str, Tensor]:
    state = load_tensors(path)
    with reading(path):
        check_finite({name: tensor for name, tensor in state.items() if not name.startswith("objective/")})
    return state


def is_untrained(out: Path) -> bool:
    return same_weights(load_tensors(out / WEIGHTS), load_tensors(out / START / WEIGHTS))


def same_weights(a: dict[str, Tensor], b: dict[str, Tensor]) -> bool:
    return a.keys() == b.keys() and all(a[name].float().cpu().equal(b[name].float().cpu()) for name in a)
