"""Finds the images that have the same stem as a mask or a label file."""

import collections
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from maskrecords.sources.matching.trees import Folder, Place, distance
from maskrecords.storage.local import File
from maskrecords.text import fold

# With more image folders than this, a mask folder is matched only with those at or above it.
_MOST_PLACES_COMPARED = 500

_Form = Callable[[str], object]


class PlacedFile(NamedTuple):
    """A picture with its folder's place and role, and with its name without the extension."""

    file: File
    folder: Folder
    stem: str


class ImagesByStem:
    """An index of images by their stem and their place.

    Lookups take a `form`, which reduces each image's stem to what is compared with `name`. If two
    places each hold images and are among `mask_places`, the masks of one are never matched with the
    images of the other.
    """

    def __init__(self, images: Sequence[PlacedFile], mask_places: Iterable[Place] = ()) -> None:
        self._images = images
        self.places = {image.folder.place for image in images}
        self._places_without_masks = self.places.difference(mask_places)
        self._index = functools.cache(self._build_index)
        self._distances = functools.cache(self._measure_distances)

    def by_place(self, name: object, form: _Form = fold) -> Mapping[Place, list[PlacedFile]]:
        """Returns all images of this name, grouped by their place."""
        return self._index(form).get(name, {})

    def nearest(self, name: object, place: Place, form: _Form) -> list[PlacedFile]:
        """Returns the images of this name in the place itself, or else in the nearest ones."""
        found = self.by_place(name, form)
        if not found or place in found:
            return found.get(place, [])
        distances = self._distances(place)
        related = sorted(distances.keys() & found.keys())
        least = min((distances[other] for other in related), default=0)
        return [image for other in related if distances[other] == least for image in found[other]]

    def named(self, stem: str, place: Place) -> list[PlacedFile]:
        """Returns the nearest images with this stem. Case counts only if it tells them apart."""
        found = self.nearest(fold(stem), place, fold)
        return [image for image in found if image.stem == stem] or found

    def _build_index(self, form: _Form) -> dict[object, dict[Place, list[PlacedFile]]]:
        index: dict[object, dict[Place, list[PlacedFile]]] = collections.defaultdict(dict)
        for image in self._images:
            index[form(image.stem)].setdefault(image.folder.place, []).append(image)
        return index

    @functools.cached_property
    def _stems(self) -> Mapping[Place, set[str]]:
        stems = collections.defaultdict(set)
        for image in self._images:
            stems[image.folder.place].add(fold(image.stem))
        return stems

    def _repeats(self, other: Place, place: Place) -> bool:
        """Whether a place holds other versions of another's images, such as a second band."""
        return 2 * len(self._stems[other] & self._stems[place]) > len(self._stems[other])

    def _measure_distances(self, place: Place) -> Mapping[Place, int]:
        others = self.places
        if len(others) > _MOST_PLACES_COMPARED:
            others = others.intersection(place[:end] for end in range(len(place) + 1))
        if place in self.places:
            others = {
                other
                for other in others & self._places_without_masks
                if not self._repeats(other, place)
            }
        return {other: far for other in others if (far := distance(place, other)) is not None}
