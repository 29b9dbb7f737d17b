"""What the scores do not tell about a model that is to replace another."""

from maskrecords.errors import UsageError
from maskrecords.planning.totals import add_up
from maskrecords.records.choosing.renaming import predicted_name
from maskrecords.records.dataset import open_dataset
from maskrecords.serving.description import Description
from maskrecords.serving.tasks import TASKS


def check_comparable(new: Description, old: Description) -> None:
    """Raises `UsageError` unless the old model can be scored fairly on the new one's classes."""
    if new.task != old.task:
        raise UsageError(f"its task is {old.task}, not {new.task}")
    new_names, old_names = _names(new), _names(old)
    for stored in sorted(_learned(new) & old_names.keys()):
        if predicted_name(old_names[stored], new_names, new_names) != new_names[stored]:
            raise UsageError(
                f"it learned the data's {stored!r} as {old_names[stored]!r}, and the new model as "
                f"{new_names[stored]!r}. To compare them, train with the map that it had, if any"
            )


def lost_classes(new: Description, old: Description, out: str) -> list[str]:
    """Returns the stored classes that the old model learned, and the new one's choices left out.

    The scores may not show such a loss, since they are taken with the same choices.
    """
    index = open_dataset(out, fold=new.choice.fold).index(new.choice.splits)
    at_hand = TASKS[new.task].names_in(add_up(index, labelled_only=True))
    return sorted((_learned(old) - _learned(new)) & at_hand)


def _names(model: Description) -> dict[str, str]:
    """Returns a model's name for each stored class, or for each label, that it kept."""
    renames = model.choice.labels if TASKS[model.task].unit == "image" else model.choice.classes
    return renames or {name: name for name in model.classes}


def _learned(model: Description) -> set[str]:
    learned = model.classes if model.learned_classes is None else model.learned_classes
    return {stored for stored, name in _names(model).items() if name in learned}
