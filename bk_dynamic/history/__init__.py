"""What earlier builds leave behind, and its versioned formats. No I/O."""
