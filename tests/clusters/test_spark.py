"""Builds on a real Spark with two workers. `make test-spark` runs this."""

import logging
import re

import pytest

import maskrecords
from deploy.spark.cluster import running_spark
from tests.support.folders import records_by_key
from tests.support.jobs import require_java

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def spark():
    require_java()
    with running_spark() as cluster:
        yield cluster


def test_records_equal_the_local_runner_s(spark, built, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "maskrecords"):
        maskrecords.build(built.src, tmp_path, beam_args=spark.flags, workers=0)
    assert records_by_key(tmp_path) == records_by_key(built.out)
    status = spark.status()
    names = [one["name"] for one in status["completedapps"] + status["activeapps"]]
    assert re.search(r"The job (\S+) at", caplog.text)[1] in names
