"""What is made from results: rows, sidecars, reports and plots, and what a rerun keeps of them."""
