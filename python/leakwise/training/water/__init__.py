"""How the water network is trained."""
