"""The lint rules that planning does not already apply."""
