"""Running a team's own export command under the observer."""
