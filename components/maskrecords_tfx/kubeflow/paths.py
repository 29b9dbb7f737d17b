"""Settles the relative paths among the options, which a pod would read from its own folder."""

import logging

from maskrecords.integration import config_file, storage
from maskrecords_tfx.config import SECTIONS, PipelineConfig
from maskrecords_tfx.kubeflow.options import ClusterOptions

_LOG = logging.getLogger("maskrecords.tfx")


def for_pods(
    config: PipelineConfig, local: PipelineConfig, cluster: ClusterOptions
) -> PipelineConfig:
    """Makes those paths absolute that lead to a volume in the `local` reading of the config.

    The others stay as they are, with a warning, since the image or the source may have such files.
    """
    sections = {}
    for section, kind in SECTIONS.items():
        options, moved = getattr(config, section), {}
        found = config_file.anchored(getattr(local, section).model_dump(), kind, ".", local.src)
        for name, path_kind in kind.path_kinds().items():
            given, path = getattr(options, name), found[name]
            if path != given and cluster.is_on_a_volume(path):
                moved[name] = path
            # A glob that leads nowhere from here lies within SRC, and a reference names a module.
            elif path != given or (path_kind in ("file", "folder") and _is_relative(given)):
                _LOG.warning(
                    f"{kind.spell(name, given)} was found on no --volume here. If it is a path, a "
                    "pod will look for it in the image's /app. Copy it there, or give its absolute "
                    "path on a volume."
                )
        sections[section] = options.model_copy(update=moved)
    return config.model_copy(update=sections)


def _is_relative(path: str | None) -> bool:
    return bool(path and not path.startswith("/") and not storage.is_remote(path))
