"""What the tab's pictures are asked for."""

from pipeline.settings.sampling import SampleSettings
from pipeline.ui.jobs import Priority
from pipeline.ui.models import Model
from pipeline.ui.web import Call


def lesson(call: Call, model: Model, label: int) -> SampleSettings:
    """The page's settings, for the one class that the tab shows."""
    return call.view(model).replace(classes=label).fitted(model.info)


def priority(fill: bool) -> Priority:
    return Priority.FILL if fill else Priority.NOW
