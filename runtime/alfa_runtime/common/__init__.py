"""What every other folder uses: errors, array types, records, and reading and writing files."""
