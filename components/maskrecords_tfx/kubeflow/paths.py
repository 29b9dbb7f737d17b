"""Settles the relative paths among the options, which a pod would read from its own folder."""

import logging

from maskrecords.integration import config_file
from maskrecords_tfx.config import SECTIONS, PipelineConfig
from maskrecords_tfx.kubeflow.options import ClusterOptions

_LOG = logging.getLogger("maskrecords.tfx")


def for_pods(
    config: PipelineConfig, local: PipelineConfig, cluster: ClusterOptions
) -> PipelineConfig:
    """Makes those paths absolute that lead to a volume in the `local` reading of the config.

    Those that lead elsewhere stay as they are, with a warning, since the image may have such files.
    """
    sections = {}
    for section, kind in SECTIONS.items():
        options, moved = getattr(config, section), {}
        found = config_file.anchored(getattr(local, section).model_dump(), kind, ".", local.src)
        for name in kind.path_kinds():
            if (path := found[name]) == (given := getattr(options, name)):
                continue
            if cluster.is_on_a_volume(path):
                moved[name] = path
            else:
                _LOG.warning(
                    f"{kind.spell(name)} is {given}, which here is {path}, on no --volume. Copy "
                    "it into the image's /app, or give its absolute path on a volume."
                )
        sections[section] = options.model_copy(update=moved)
    return config.model_copy(update=sections)
