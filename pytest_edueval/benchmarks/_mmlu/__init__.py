"""MMLU (Hendrycks et al., 2021, arXiv:2009.03300)."""
