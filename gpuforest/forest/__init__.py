"""From checked arrays to a `FittedForest`, the same way on every backend.

Start at `trainer.train`. docs/architecture.md has a picture of the flow.

tasks            what is predicted: classes or a quantity; `survival`, `quantiles` and `outputs`
                 are the tasks whose leaves need `leaf_entries`
parameters       an estimator's settings, typed, once `checks` has passed them
fit_data         the rows that a user gives to `fit`
encoded_data     those rows as codes on a backend; `sparse_encoding` serves sparse matrices
storage          whether those codes are dense or compact
executor         where the work runs, on which of the `backends`
sampling_plan    how many rows each tree draws, with what chances; `sampling` and `folds` draw them
growth           batches of trees, which `collector` joins; `best_first` limits their leaves
evaluation       out-of-bag votes and error curves; `unscored` warns of rows that have none
metrics          AUC and its kin, with intervals; `scorers` applies scikit-learn's to the votes
depth, ranges    for new rows: scaling their counts, and checking them against the training data
columns          a few columns of a table, in few readings
donors           the shuffles of shadow columns
absent           features that new rows lack
trainer          all of that in one function; `boosting` and `pruning` grow the other models
many_targets     a forest for each of many targets, in shared batches
fitted           the result, which predicts; `tree_groups` does so from a file, by columns
leaf_index       which rows share each leaf, for proximities
tree_shap        SHAP values and interactions, from the table of `leaf_outputs`
"""
