"""Prerequisites, blocks, lanes merged, order."""
