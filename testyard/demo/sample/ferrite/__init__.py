"""Small numeric kernels for several kinds of accelerator."""
