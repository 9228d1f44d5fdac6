"""What a job does about faults: checkpoints, spares and policies."""
