"""Logs, metrics and backups, for whoever runs the server."""
