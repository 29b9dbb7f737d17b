"""Settles the paths among the options for the pods, which have other files than this machine."""

import logging
import posixpath
from collections.abc import Iterable

from maskrecords.integration import PathKind, lies_in, option_paths, storage
from maskrecords_tfx.config import SECTIONS, PipelineConfig
from maskrecords_tfx.kubeflow.options import ClusterOptions

_LOG = logging.getLogger("maskrecords.tfx")

_IN_IMAGE = "/app"


def for_pods(
    config: PipelineConfig, local: PipelineConfig, cluster: ClusterOptions
) -> PipelineConfig:
    """Makes those paths absolute that lead to a volume in the `local` reading of the config.

    The others stay as they are, with a warning for each that a pod may not find.
    """
    src = storage.locate(config.src)
    check_visible("SRC", src, cluster.folders)
    if config.schema_file:
        check_visible("--schema-file", storage.locate(config.schema_file), cluster.folders)
    sections = {}
    for section, kind in SECTIONS.items():
        options, moved = getattr(config, section), {}
        for name, given, path_kind in option_paths.local_paths(options.model_dump(), kind):
            found = option_paths.find(getattr(getattr(local, section), name), path_kind, ".", src)
            moved[name] = _for_a_pod(kind.spell(name), given, found, path_kind, src, cluster)
        sections[section] = options.model_copy(update=moved)
    return config.model_copy(update=sections)


def _for_a_pod(
    flag: str, given: str, found: str | None, kind: PathKind, src: str, cluster: ClusterOptions
) -> str:
    """Returns what to write into the spec for a path, which on this machine leads to `found`."""
    if given.startswith("/"):
        check_visible(flag, option_paths.file_of(given, kind), cluster.folders)
        return given
    may_be_in_src = kind in option_paths.MAY_BE_IN_SOURCE
    if may_be_in_src and found == storage.locate(storage.join(src, given)):
        return given  # So it follows the run-time parameter `src`.
    if found and (storage.is_remote(found) or cluster.is_on_a_volume(found)):
        return found
    if flag == "--backbone" and not found:
        _LOG.warning(
            f"{flag} {given} is no folder on this machine. Unless the image's {_IN_IMAGE} has it, "
            "every run downloads it from Hugging Face. To avoid that, give a folder on a volume."
        )
        return given
    # SRC may not be mounted here, and a glob that leads nowhere else is meant for it.
    if found or not (kind == "glob" or (flag, given.lower()) == ("--classes", "voc")):
        here = f"is {found} here, on no --volume" if found else "is no path on this machine"
        in_src = " and in SRC" if may_be_in_src else ""
        _LOG.warning(
            f"{flag} {given} {here}. A pod will look for such a path in the image's {_IN_IMAGE}"
            f"{in_src}. Copy it there, or give its absolute path on a volume."
        )
    return given


def check_visible(name: str, path: str, mounted: Iterable[str]) -> None:
    """Warns of a path that is in no volume's folder, not in the image's, and no URL."""
    if not (storage.is_remote(path) or lies_in([*mounted, _IN_IMAGE], posixpath.normpath(path))):
        _LOG.warning(f"{name} is {path}, which is on no --volume. The pods must see it there.")
