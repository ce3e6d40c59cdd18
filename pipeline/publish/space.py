"""The app as a Hugging Face Space."""

import shutil
from pathlib import Path

from huggingface_hub import HfApi, SpaceHardware

from pipeline.diffusion.checkpoint import Checkpoint
from pipeline.errors import InputError
from pipeline.publish import hub
from pipeline.publish.sources import needed_by
from pipeline.settings.recipes import RECIPES
from pipeline.system.files import write_folder
from pipeline.system.locations import BUNDLE, CHECKPOINTS, PACKAGE, SHIPPED

FREE_HARDWARE = "zero-a10g"  # the Hub's name for ZeroGPU
TOP_FILES = ("app.py", "README.md", "LICENSE", "requirements.txt", "packages.txt")
ASSETS = ("ui/static/*.js", "ui/static/*.css", "ui/templates/*.html", "ui/templates/*.md")


def space_files() -> dict[Path, Path]:
    """The source of each file, by its place in the Space. Code goes only if the app imports it."""
    objectives = (recipe.objective.partition(":")[0].replace(".", "/") for recipe in RECIPES.values())
    roots = [PACKAGE / "cli/__init__.py", PACKAGE / "cli/app.py", *sorted(PACKAGE.rglob("*worker.py"))]
    code = needed_by(*roots, *(PACKAGE.parent / f"{module}.py" for module in objectives))
    code += [path.with_name("__init__.py") for path in code]
    package = (*code, *(path for pattern in ASSETS for path in PACKAGE.glob(pattern)))
    models = (f"checkpoints/{name}/{file}" for name in SHIPPED for file in Checkpoint.open(CHECKPOINTS / name).files())
    bundled = [*TOP_FILES, *models]
    return {path.relative_to(PACKAGE.parent): path for path in package} | {
        Path(name): BUNDLE / name for name in bundled
    }


def write_space(folder: Path) -> None:
    def fill(scratch: Path) -> None:
        for place, source in space_files().items():
            (scratch / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, scratch / place)

    write_folder(folder, fill)


def check_hardware(hardware: str | None) -> None:
    known = [kind.value for kind in SpaceHardware]
    if hardware not in (None, *known):
        raise InputError(f"hardware cannot be {hardware!r}: it should be one of {', '.join(known)}")


def rules_for(hardware: str) -> str:
    if hardware == FREE_HARDWARE:
        return "Free ZeroGPU needs a personal account with a verified email, over 30 days old, and allows two Spaces"
    return f"A Gradio Space on {hardware} needs a paid plan; the free hardware is ZeroGPU, {FREE_HARDWARE}"


def deploy(repo: str, hardware: str | None = None, private: bool = False) -> str:
    """Without `hardware`, a new Space gets ZeroGPU and an existing one keeps what it has."""
    chosen = hardware or FREE_HARDWARE
    creation, rules = {"space_sdk": "gradio", "space_hardware": chosen}, rules_for(chosen)
    url = hub.upload(repo, "space", write_space, private, replacing=f"{PACKAGE.name}/*", rules=rules, **creation)
    if hardware:
        try:
            HfApi().request_space_hardware(repo, SpaceHardware(hardware))
        except Exception as error:
            raise hub.refusal(f"the hardware for {repo}", error, rules) from error
    return url
