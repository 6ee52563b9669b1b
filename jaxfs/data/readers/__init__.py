"""Reads tables from files as people save them."""

from jaxfs.data.readers.frame import read_frame
from jaxfs.data.readers.labelled import LabelledTable, read_labelled, read_table
from jaxfs.data.readers.options import ReadOptions

__all__ = ["LabelledTable", "ReadOptions", "read_frame", "read_labelled", "read_table"]
