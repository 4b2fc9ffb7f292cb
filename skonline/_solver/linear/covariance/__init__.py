"""The covariances Σ, as kernels use them: for the direction Σx of a step, and its update."""
