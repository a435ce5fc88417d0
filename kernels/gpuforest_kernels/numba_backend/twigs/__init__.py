"""Nodes of up to 16 rows, which wait until sixteen of like size can be split abreast.

Splitting one such *twig* is a long chain of steps that each wait for the last. Sixteen, one in
each lane, take hardly longer. The trees are the same as without.

queues    the waiting twigs
rows      sixteen twigs' rows, and their codes for a candidate
search    their best splits
forking   their records and their children
"""
