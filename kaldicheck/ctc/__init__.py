"""Token lists, subsampling, and what CTC losses take."""
