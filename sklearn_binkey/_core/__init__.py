"""What every stage shares: estimator base classes, validation, threads and SIMD."""
