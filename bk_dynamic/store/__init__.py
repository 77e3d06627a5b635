"""The folder or bucket in which builds leave notes for later ones."""
