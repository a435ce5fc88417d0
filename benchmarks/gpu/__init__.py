"""Check and time the CUDA backend on a real GPU: ``python -m benchmarks.gpu``.

runner     each stage in processes of its own, within one limit of time
stages     the stages, with their shares of that time
checks     the stages that are not timed: compiling, and the tests that compare results
jobs       the work that is timed, with its data and its goals
timing     a job on the GPU and on the Numba backend, and whether their results agree
profiling  where a job's time goes, by kernel and by Python function
crossover  the GPU beside the CPU, from tiny jobs up
peers      the same fits in other libraries
report     how a stage tells the runner what it found
"""
