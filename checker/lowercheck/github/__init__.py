"""The REST client, the event context and the Action's steps."""
