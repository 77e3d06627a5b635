"""Which of a step's tests a change can reach, going by its record and by syntax trees. No source is ever run."""
