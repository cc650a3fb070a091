"""The shipped teachers' weights and cards, and the problems and sweeps that train them."""
