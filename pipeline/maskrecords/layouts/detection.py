from maskrecords.layouts.layout import Layout
from maskrecords.layouts.sample_folders import SampleFolders
from maskrecords.layouts.source import Source


def choose_layout(source: Source) -> Layout:
    return SampleFolders(source)
