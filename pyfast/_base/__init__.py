"""What every stage needs: the C boundary, checks, random streams, threads and stored pieces."""
