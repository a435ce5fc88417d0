"""Check and time the CUDA backend on a real GPU: ``python -m benchmarks.gpu``.

runner    each stage in a process of its own, within one limit of time
checks    the device, the equality tests, and the cases that compute-sanitizer watches
targets   the workloads, and the times that they should take
timing    one workload on the GPU, with its time by kernel
crossover the GPU beside the CPU, from tiny jobs up
rivals    the same workload in other libraries
"""
