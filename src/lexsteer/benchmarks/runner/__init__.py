"""Runs a task's episodes in parallel, keeps each as a record, and sums them up."""
