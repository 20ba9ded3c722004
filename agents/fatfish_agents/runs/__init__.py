"""What every long job needs: a folder to resume from, workers here or on a Ray cluster, and a progress bar."""
