"""A hidden Markov chain of a few states, which now and then draws its state afresh."""

import numpy as np

from hapwec_cli.runtime.kernels import helper, kernel


def posterior(
    likelihoods: np.ndarray, redraws: np.ndarray | float, prior: np.ndarray
) -> np.ndarray:
    """The chance of each state at each step, by the forward-backward algorithm.

    `likelihoods` has the shape (steps, states). Before step t, a new state is drawn from `prior`
    with the chance `redraws[t]`, which must be above 0.
    """
    chances = np.empty(likelihoods.shape)
    each_step = np.broadcast_to(redraws, len(likelihoods)).astype(float)
    _forward_backward(np.ascontiguousarray(likelihoods, float), each_step, prior, chances)
    return chances


@kernel
def _forward_backward(
    likelihoods: np.ndarray, redraws: np.ndarray, prior: np.ndarray, chances: np.ndarray
) -> None:
    """The chain is reversible, so a message from the right is made like one from the left."""
    steps, states = likelihoods.shape
    message = prior.copy()
    for step in range(steps):
        _redraw(message, redraws[step], prior)
        _observe(message, likelihoods[step])
        for state in range(states):
            chances[step, state] = message[state] / prior[state]
    message = prior.copy()
    for step in range(steps - 1, -1, -1):
        _observe(chances[step], message)
        _observe(message, likelihoods[step])
        _redraw(message, redraws[step], prior)


@helper
def _redraw(message: np.ndarray, chance: float, prior: np.ndarray) -> None:
    for state in range(len(message)):
        message[state] += chance * (prior[state] - message[state])


@helper
def _observe(message: np.ndarray, likelihoods: np.ndarray) -> None:
    total = 0.0
    for state in range(len(message)):
        message[state] *= likelihoods[state]
        total += message[state]
    for state in range(len(message)):
        message[state] /= total
