import numpy as np


def find_third_copies(matrix, model, haplotype, beliefs):
    return np.zeros(matrix.rows, bool)
