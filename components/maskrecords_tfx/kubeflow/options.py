"""The options of compiling for a cluster and of submitting to one."""

import logging
import posixpath
from collections.abc import Iterable
from typing import Annotated, Any, Self

import pydantic

from maskrecords.integration import Options, lies_in, option

_LOG = logging.getLogger("maskrecords.tfx")

KEPT_RUNS = 3


def outlives_a_pod(root: str, mounted: Iterable[str]) -> bool:
    """Whether a ROOT lies in a volume's folder, or in a bucket that TFX's Pusher can write to."""
    return root.startswith("gs://") or lies_in(mounted, posixpath.normpath(root))


def _check_volume(text: str) -> str:
    claim, _, folder = text.partition(":")
    if not claim or not folder.startswith("/"):
        raise ValueError("expected a claim and an absolute folder, such as cells:/mnt/cells")
    return text


def _check_cron(text: str) -> str:
    """Returns the expression with the six fields that KFP expects, the first being the seconds."""
    fields = text.split()
    if len(fields) not in (5, 6):
        raise ValueError("expected a cron expression, such as '0 2 * * *'")
    return " ".join(fields if len(fields) == 6 else ["0", *fields])


def _check_assignment(text: str) -> str:
    if "=" not in text:
        raise ValueError("expected NAME=VALUE")
    return text


class ClusterOptions(Options):
    """What the steps' pods run, mount and keep."""

    image: str = option(
        ..., "The image from deploy/Dockerfile, by the name that the cluster pulls.", "IMAGE"
    )
    volume: tuple[Annotated[str, pydantic.AfterValidator(_check_volume)], ...] = option(
        (), "A PersistentVolumeClaim to mount in every step. May be repeated.", "CLAIM:FOLDER"
    )
    gpu_type: str = option("nvidia.com/gpu", "The GPUs' resource name in Kubernetes.", "NAME")
    keep_runs: int = option(
        KEPT_RUNS, "Keep the records, models and pages of this many runs in ROOT/runs.", ge=1
    )

    @pydantic.field_validator("volume", mode="before")
    @classmethod
    def _take_one_or_several(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    def after(self, earlier: "ClusterOptions") -> Self:
        """Keeps the volumes of earlier options too, unless their claim or folder is taken now.

        A folder can hold only one claim, so the last that is given for it counts.
        """
        taken = {claim for claim, _ in self.mounts}
        kept = [(claim, folder) for claim, folder in earlier.mounts if claim not in taken]
        claims: dict[str, str] = {}
        for claim, folder in (*kept, *self.mounts):
            if claims.get(folder, claim) != claim:
                _LOG.warning(
                    f"The claim {claim} is mounted at {folder} instead of {claims[folder]}."
                )
            claims[folder] = claim
        volumes = tuple(f"{claim}:{folder}" for folder, claim in claims.items())
        return self.model_copy(update={"volume": volumes})

    @property
    def mounts(self) -> list[tuple[str, str]]:
        """Each volume's claim and folder."""
        parts = (volume.partition(":") for volume in self.volume)
        return [(claim, posixpath.normpath(folder)) for claim, _, folder in parts]

    @property
    def folders(self) -> list[str]:
        return [folder for _, folder in self.mounts]

    def is_on_a_volume(self, path: str) -> bool:
        return lies_in(self.folders, posixpath.normpath(path))


class SubmitOptions(Options):
    """Where and when a compiled pipeline runs."""

    host: str = option(..., "The address of the KFP API.", "URL", pattern=r"^https?://")
    param: tuple[Annotated[str, pydantic.AfterValidator(_check_assignment)], ...] = option(
        (), "A run-time parameter to change. May be repeated.", "NAME=VALUE"
    )
    cron: Annotated[str, pydantic.AfterValidator(_check_cron)] | None = option(
        None, "Make it a recurring run on this schedule, one run at a time.", "'M H D M W'"
    )
    experiment: str = option(
        "maskrecords", "The experiment. It is created if it is missing.", "NAME"
    )
    namespace: str | None = option(None, "Your namespace, on a multi-user cluster.", "NAME")
    pipeline_root: str | None = option(
        None, "Where KFP keeps the artifacts. The default is the cluster's.", "URL"
    )
    service_account: str | None = option(None, "The service account of the pods.", "NAME")
