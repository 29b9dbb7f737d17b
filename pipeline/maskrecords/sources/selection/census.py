"""What choosing found in some samples, in a form that adds up over the parts of a source."""

import dataclasses

import numpy as np

from maskrecords.sources.remarks import Examples


@dataclasses.dataclass
class Census:
    """Names are the source's own, before `--map`.

    Attributes:
        example: The first key, with the path of its image.
        matched: The globs that match any sample.
        left_out: The samples that each flag other than `--limit` leaves out.
        candidates: The number of whole samples that those flags leave.
        most_ranks: How many `ranks` are kept.
        ranks: The lowest ranks among the candidates, in rising order.
        classes: The object classes that the source declares.
        has_annotations: Some sample has more than a whole-image label.
        has_other_classes: Annotations may turn out to name classes that are not declared.
        labels: The whole-image labels that the source declares, or gives to any sample.
        wanted_labels: Those of the samples that the globs want.
        unwanted_labels: Those of the others.
    """

    example: tuple[str, str] | None = None
    matched: set[str] = dataclasses.field(default_factory=set)
    left_out: dict[str, Examples] = dataclasses.field(default_factory=dict)
    candidates: int = 0
    most_ranks: int = 0
    ranks: np.ndarray = dataclasses.field(default_factory=lambda: np.empty(0))
    classes: set[str] = dataclasses.field(default_factory=set)
    has_annotations: bool = False
    has_other_classes: bool = False
    labels: set[str] = dataclasses.field(default_factory=set)
    wanted_labels: set[str] = dataclasses.field(default_factory=set)
    unwanted_labels: set[str] = dataclasses.field(default_factory=set)

    def add(self, other: "Census") -> None:
        self.example = min(filter(None, (self.example, other.example)), default=None)
        self.matched |= other.matched
        for flag, keys in other.left_out.items():
            self.left_out[flag] = self.left_out.get(flag, Examples()) + keys
        self.candidates += other.candidates
        self.ranks = np.sort(np.concatenate([self.ranks, other.ranks]))[: self.most_ranks]
        self.classes |= other.classes
        self.has_annotations |= other.has_annotations
        self.has_other_classes |= other.has_other_classes
        self.labels |= other.labels
        self.wanted_labels |= other.wanted_labels
        self.unwanted_labels |= other.unwanted_labels
