"""From checked arrays to trees and their out-of-bag results, the same way on every backend.

backends   which backend runs a job
training   the encoded table and its targets
sampling   which rows each tree gets
growing    batches of trees, with progress
collecting batches, joined on the host
scoring    votes and error curves, tree by tree
ensemble   finished trees, and prediction
"""
