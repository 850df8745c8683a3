"""Any other backend, through a function of the team's."""
