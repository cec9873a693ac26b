"""Greedy, sampled, beam and constrained beam search. They see a model only as a `Stepper`."""
