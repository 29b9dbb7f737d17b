"""Views of a data set's folder, for comparing one state with another."""

import maskrecords


def file_contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def records_by_key(out, version=None):
    """Returns each key's split and serialized record."""
    dataset = maskrecords.open_dataset(out, version)
    return {row.summary.key: (row.shard.split, dataset.record(row)) for row in dataset.rows()}


def shard_names(out):
    return {shard.name for shard in maskrecords.open_dataset(out).shards()}
