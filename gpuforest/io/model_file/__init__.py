"""Models as *documents* of JSON values and arrays, and those as files. See docs/model-format.md.

container  the bytes: a version, a JSON header, raw arrays and a checksum
values     parameters and labels as JSON and arrays
fields     typed access to a document that is not trusted
nodes      trees, and the checks that make them safe to walk
new_rows   the scaling and the ranges that new rows meet
sections   the other parts of a `FittedForest`
"""
