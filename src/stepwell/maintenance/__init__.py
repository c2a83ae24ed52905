"""What whoever runs the server needs: logs, metrics and backups."""
