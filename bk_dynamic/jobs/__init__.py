"""What the planning job and the closing job do, top to bottom."""
