"""Reads tables from files as people save them.

``read_table`` returns the features and the target, and warns of whatever it assumed. ``read_labelled`` returns
those notices instead of warning. ``read_frame`` returns every row and column.

A file becomes a table in five steps. ``frame`` runs the first four, and ``labelled`` the last.

1. ``source`` opens the bytes, unpacks gzip and detects the encoding. ``text_size`` refuses a text that is too large.
2. ``formats`` recognises the format by the content, and so chooses a reader.
3. The reader parses the cells: ``delimited``, ``workbook`` (with ``sheets``), ``arff``, ``libsvm``,
   ``parquet``, ``matlab`` or ``stata``. The first two must find the table among titles and comments, with
   ``layout``, ``headers``, ``declarations``, ``rows`` and ``decimal_mark``.
4. The reader gives each column a type. ``columns`` infers the types from the cells, with ``interruptions``,
   ``transposing`` and ``class_codes``. ``stored_types`` keeps the types that a file stores, and ``nonzeros`` keeps
   a sparse file's columns sparse.
5. ``joining`` adds a separate file of labels, ``target`` finds the column to predict, and ``features`` sets aside
   the columns that are not features.

Every step uses ``options``, ``names`` and ``errors``. ``copying`` and ``matching`` serve ``jaxfs apply``,
which copies the selected columns to a new file.

To add a file format:

1. Write a module with a function that reads it, as ``parquet.read_parquet`` does for a binary format and
   ``libsvm.read_libsvm`` for a text format. Call ``limits.check_file`` as soon as the shape is known, and wrap
   another library's parser in ``errors.parsing``. Return the result of ``stored_types.keep_types``, or of
   ``columns.type_columns`` if the types must be inferred.
2. In ``formats``, add a line to ``_BINARY_FORMATS`` or ``_TEXT_FORMATS``. If the format is in ``_REFUSED``,
   delete it there.
"""

from jaxfs.data.readers.frame import read_frame
from jaxfs.data.readers.labelled import LabelledTable, read_labelled, read_table
from jaxfs.data.readers.options import ReadOptions

__all__ = ["LabelledTable", "ReadOptions", "read_frame", "read_labelled", "read_table"]
