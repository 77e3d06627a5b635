"""The data that the other packages pass around, and the readers that turn text into it."""
