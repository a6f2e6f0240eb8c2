"""The suite for real GPUs: runs the steps, prints their table and saves the evidence."""
