"""The page's words: what it calls settings, and what it says about a model."""

import re

from pipeline.data.spec import ImageSpec
from pipeline.readers import tesseract
from pipeline.rewards.taste import TASTE
from pipeline.runs.run import Record
from pipeline.settings.model import LACKS, ModelInfo

# Any other setting is called by its name, with spaces and a capital.
LABELS = {
    "ocr": "OCR",
    "jpeg": "JPEG",
    "kl": "KL penalty",
    "max_kl": "KL ceiling",
    "conv_rate": "Convolution rate",
    "min_variety": "Least variety",
    "min_guidance": "Least guidance",
    "max_guidance": "Most guidance",
    "pooled_std": "Pooled spread",
    "unscored": "Unscored batches",
    "on_class": "Staying on class",
    "margin": "Margin to other classes",
    "safeguards": "Safeguards on",
    "interval_low": "Interval start",
    "interval_high": "Interval end",
    "custom": "Own reward",
}
SHIPPED_MODELS = {
    "base": "Trained to imitate handwriting, and never rewarded.",
    "tuned": "The same, after being rewarded when Tesseract could read it.",
    "fashion": "Trained to imitate photos of clothes, and never rewarded.",
}


def label_of(name: str) -> str:
    return LABELS.get(name, name.replace("_", " ").capitalize())


def in_page_words(text: str) -> str:
    """A sentence written for the command line or Python, with settings called what the screen calls them."""
    text = re.sub(r"`?\b([a-z]+(?:_[a-z]+)+)\b`?", lambda found: label_of(found[1]), text)
    return text[:1].upper() + text[1:] if text[:1].isascii() else text


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'s' * (count != 1)}"


def noun_for_class(images: ImageSpec) -> str:
    return "digit" if images.alphabet.isdecimal() else "character" if images.alphabet else "class"


def noun_for_classes(images: ImageSpec) -> str:
    return f"{noun_for_class(images)}s" if images.alphabet else "classes"


def about_model(name: str, info: ModelInfo) -> str:
    return SHIPPED_MODELS.get(name, f"A {'diffusers model' if info.foreign else 'checkpoint'} that this app was given.")


def rewards_of(record: Record) -> str:
    names = [*record.config.reward_weights, *["custom"] * ("reward" in record.plugins), *[TASTE] * bool(record.picks)]
    return " + ".join(map(label_of, names))


def about_run(record: Record, own: bool) -> str:
    subject = f" on {record.classes}" if 0 < len(record.classes) <= 30 else ""
    return f"{'Your' if own else 'Someone else’s'} fine-tune{subject}. Reward: {rewards_of(record)}."


def words_for(info: ModelInfo) -> dict[str, str]:
    """Each goes into the elements whose `data-says` names it. None holds a class's name."""
    one, many = noun_for_class(info.images), noun_for_classes(info.images)
    if info.has("alphabet"):
        tagline = f"A small diffusion model writes {many}, and Tesseract, an OCR engine, tries to read them."
        labels = "Each label is what Tesseract read."
    elif info.has("classifiers"):
        tagline = "A small diffusion model draws pictures, and a classifier tries to name them."
        labels = "Each label is what the classifier took it for."
    else:
        tagline = "A diffusion model draws pictures, and can learn to draw ones that make smaller JPEGs."
        labels = "Each label is the class asked for." if info.images.classes else ""
    guided, cannot_read = info.has("null label"), info.has("alphabet") and not tesseract.executable()
    one_method_less = guided and not info.has("classifiers")
    return {
        "tagline": tagline,
        "labels": labels,
        "same": f"Both sides start from the same noise{', with the same guidance' * guided}.",
        "shown": f"{many.capitalize()} shown",
        "taught": f"{many.capitalize()} to teach",
        "measured": f"{many.capitalize()} to measure",
        "scale": f"0 ignores the {one} asked for, 1 follows it, and more exaggerates it.",
        "scale-interval": f"Only at middle noise levels, so it follows the {one}, even at 0.",
        "scale-projected": f"Less than 1 weakens the {one} asked for, and more exaggerates it.",
        "scale-methods": f"How hard each method steers towards the {one} asked for.",
        "missing": f"{tesseract.INSTALL_HELP} Then start the app again." if cannot_read else "",
        "unguided": "" if guided else f"There is no guidance to show: {LACKS['null label']}.",
        "no-classifier": f"Classifier guidance is left out: {LACKS['classifiers']}." if one_method_less else "",
    }
