"""What leaves a job: uploads, annotations, timings and spans."""
