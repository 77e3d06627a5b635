"""The stages that every plan goes through, and what they share. No I/O."""
