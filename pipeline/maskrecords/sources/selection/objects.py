"""Makes instances of the connected areas of binary masks and class maps."""

from maskrecords.samples.components import connected_areas
from maskrecords.samples.sample import Instance
from maskrecords.sources.entry import Frame, Labels

SPLIT = "masks and regions split into objects"


def split_objects(frame: Frame, labels: Labels) -> None:
    """Leaves crowds and boxes as they are, and the objects that the source tells apart itself."""
    drawn, labels.instances = labels.instances, []
    for one in drawn:
        if one.is_crowd or not one.has_mask or not (one.is_region or one in labels.binary):
            labels.instances.append(one)
            continue
        areas = connected_areas(one.runs)
        frame.files.limits.check_instances(frame.path, len(labels.instances) + len(areas))
        labels.instances += [Instance(one.label, area, one.shape) for area in areas]
        labels.tallies[SPLIT] += 1
