"""The data that the other packages pass around."""
