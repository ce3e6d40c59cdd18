"""The page's words that depend on the model. None holds a class's name."""

from pipeline.data.spec import ImageSpec
from pipeline.readers import tesseract
from pipeline.settings.model import LACKS, ModelInfo


def noun_for_classes(images: ImageSpec) -> str:
    return "digits" if images.alphabet.isdecimal() else "characters" if images.alphabet else "classes"


def words_for(info: ModelInfo) -> dict[str, str]:
    """Each goes into the elements whose `data-says` names it."""
    if info.has("alphabet"):
        tagline = f"A small diffusion model writes {noun_for_classes(info.images)}, and Tesseract tries to read them."
        labels = "Each label is what Tesseract read."
    elif info.has("classifiers"):
        tagline = "A small diffusion model draws pictures, and a classifier tries to name them."
        labels = "Each label is what the classifier took it for."
    else:
        tagline = "A diffusion model draws pictures, and can learn to draw ones that make smaller JPEGs."
        labels = "Each label is the class asked for." if info.images.classes else ""
    guided = info.has("null label")
    one_method_less = guided and not info.has("classifiers")
    return {
        "tagline": f"{tagline} {'Guide it, or teach it.' if guided else 'Teach it.'}",
        "labels": labels,
        "missing": tesseract.INSTALL_HELP if info.has("alphabet") and not tesseract.executable() else "",
        "unguided": "" if guided else f"There is no guidance to show: {LACKS['null label']}.",
        "no-classifier": f"Classifier guidance is left out: {LACKS['classifiers']}." if one_method_less else "",
    }
